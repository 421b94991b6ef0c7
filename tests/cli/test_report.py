import json
import re

import pytest

from runfall.clock import wall_clock
from runfall.events import Spent
from tests.support.served import Actor
from tests.support.stage import HOUR


@pytest.fixture
def week(served, tmp_path):
    for name, hours in (("shop", 1), ("blog", 30)):
        agent = Actor(served.pipeline, name, at=wall_clock() - hours * HOUR, cwd=str(tmp_path / name))
        agent.prompt()
        agent.result(agent.call(f"make {name}"), status="error", after=90_000)
        agent.step(Spent, model="own\x1b[2J", output_tokens=1200)
        agent.finish()


def test_the_report_ranks_commands_and_names_what_has_no_price(week, ask):
    text = ask("report").stdout
    rows = [re.split(r"  +", line.strip()) for line in text.splitlines()]
    assert rows[:2] == [["2 runs in 2 sessions"], ["3m00s", "agents at work"]]
    assert ["make shop", "1", "1", "1m30s", "1m30s"] in rows
    assert rows[-1] == ["No price is known for own\ufffd[2J, so only recorded costs count."]
    assert "\x1b" not in text


@pytest.mark.parametrize("narrowed", [("--since", "1d"), ("--project", "shop"), ("--project", "./shop")])
def test_the_report_can_be_narrowed(week, ask, narrowed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    insights = json.loads(ask("report", "--json", *narrowed).stdout)
    assert [row["command"] for row in insights["commands"]] == ["make shop"]


def test_the_days_are_those_of_the_terminal(served, ask, monkeypatch):
    Actor(served.pipeline, "old", at=1_700_000_000_000).run("make")  # 22:13 on 14 November, in UTC
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert "2023-11-15" in ask("report", "--since", "99999d").stdout


def test_an_empty_period_says_so(ask):
    assert ask("report").stdout.startswith("No run began in this period.")
