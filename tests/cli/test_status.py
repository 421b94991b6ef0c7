import json
import re
import socket
import subprocess
import sys
from pathlib import Path
from typing import get_args

import click
import pytest
from click.testing import CliRunner

from runfall.api.access import Access
from runfall.cli import main
from runfall.cli.columns import width_of
from runfall.cli.status import table
from runfall.events import CallBegan, CallEnded, Presence, ProcessSeen
from runfall.model import AlertKind, Process
from runfall.status_line import LABELS
from runfall.store.board import URGENCY
from tests.support.served import Actor, Served


@pytest.fixture
def desk(served):
    def actor(name, **facts):
        return Actor(served.pipeline, name, **{"cwd": f"/src/{name}", "title": f"On {name}", **facts})

    asking, child = actor("asking"), actor("child", parent="asking")
    asking.prompt()
    asking.adopt(child)
    child.prompt()
    child.call("deploy")
    child.tell(Presence(session="child", ts=child.ts + 1, state="waiting"))
    actor("done").run("make")
    busy = actor("busy", title="修理 \x1b[2J " * 9)
    busy.prompt()
    busy.call("npm test")
    Actor(served.pipeline, "history", at=1000).run("make")


def test_json_has_the_active_sessions_most_urgent_first_with_what_their_subagents_do(desk, ask):
    asking, done, busy = json.loads(ask("status", "--json").stdout)["sessions"]
    assert [each["native_id"] for each in (asking, done, busy)] == ["asking", "done", "busy"]
    assert [alert["kind"] for alert in asking["alerts"] + done["alerts"]] == ["waiting", "finished"]
    assert "deploy" in [call["summary"] for call in asking["open_calls"]]


def test_the_table_says_what_each_is_doing(desk, ask):
    head, *rows = (re.split(r"  +", line) for line in ask("status").stdout.splitlines())
    assert head == ["ID", "STATE", "FOR", "PROJECT", "AGENT", "TITLE", "DOING"]
    assert [(row[1], row[3], row[-1]) for row in rows] == [
        ("needs you", "asking", "Waiting for you: bash deploy"),
        ("finished", "done", "Finished"),
        ("working", "busy", "bash npm test"),
    ]


@pytest.mark.parametrize("width", [50, 80, 120])
def test_the_table_fits_the_terminal(desk, served, width):
    board = served.get("/api/board")
    for line in map(click.unstyle, table(board["sessions"], board["now"], width)):
        assert line.isprintable()
        assert width_of(line) <= width


def test_work_in_the_background_keeps_a_session_on_the_board(served, ask):
    assert ask("status").stdout == "Nothing is running.\n"
    actor = Actor(served.pipeline, "main")
    actor.prompt()
    actor.step(CallEnded, key=actor.call("make"), status="ok", task="t")
    actor.finish()
    actor.tell(ProcessSeen(session="main", ts=actor.ts, process=Process(pid=1, alive=True)))
    assert ask("status", "--line").stdout == "1 in the background\n"


def test_the_line_counts_each_kind(desk, ask):
    assert ask("status", "--line").stdout == "1 needs you, 1 finished, 1 working\n"


def test_a_conflict_outranks_finished(served, ask):
    actors = [Actor(served.pipeline, name, title=name) for name in ("Tax", "Coupons")]
    for actor in actors:
        actor.prompt()
    for actor in actors:
        actor.result(actor.step(CallBegan, name="write", input={"path": "/shop/a.py", "content": "x"}))
        actor.finish()
    assert ask("status", "--line").stdout == "2 in conflict\n"
    assert ask("status").stdout.count("in conflict") == 2


def test_the_line_loads_nothing_slow(tmp_path):
    with Served(tmp_path, access=Access(token="secret")) as served:
        served.pipeline.drain()
        arguments = ["status", f"--url={served.url}", "--line", "--token", "secret"]
        command = [sys.executable, "-X", "importtime", "-m", "runfall", *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "nothing running\n"
    assert not {"click", "msgspec", "ssl", "http"} & set(done.stderr.split())


@pytest.mark.parametrize(
    ("command", "exit_code"), [("status", 1), ("status --line", 1), ("jump", 1), ("wait any", 2)]
)
def test_each_command_says_when_no_runfall_is_running(command, exit_code):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        result = CliRunner().invoke(
            main, [*command.split(), "--url", f"127.0.0.1:{unheard.getsockname()[1]}"]
        )
    assert result.exit_code == exit_code
    assert re.search("No runfall is running|runfall is not running", result.output)


def test_the_order_is_the_pages_and_has_every_kind():
    page = (Path(__file__).parents[2] / "web/data/activity.js").read_text("utf-8")
    assert re.findall(r'"(\w+)"', re.search(r"const KINDS = \[(.*?)\]", page, re.DOTALL)[1]) == list(URGENCY)
    assert set(get_args(AlertKind)) < set(URGENCY) == set(LABELS)
