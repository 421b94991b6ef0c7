import itertools

import pytest

from runfall.agents import AGENTS
from runfall.demo.player import Player
from runfall.demo.script import Anchor, Call, Finish, Prompt, Say, Story, Think, start_of
from runfall.demo.writers import WRITERS
from runfall.demo.writers.transcript import Edit, Fetch, Mcp, Read, Search, Shell, Write
from tests.support.pipeline import calls_of, export_of

START = 1_790_000_000_000
HOUR = 3_600_000
CAST = [agent for agent in AGENTS if agent.name in WRITERS]


def story(*steps, role="pair"):
    return Story(title="A title", role=role, project="shop", steps=[Prompt("Go"), *steps, Finish("Done")])


def played(folder, told, agent):
    player = Player(folder, AGENTS, START)
    player.schedule(start_of(told), [told])
    assert player.advance(START + HOUR) is None
    [session] = export_of(agent.name, player.homes[agent], now=START + HOUR)
    return session


@pytest.mark.parametrize("agent", CAST, ids=lambda agent: agent.name)
def test_what_a_writer_writes_is_read_back_as_told(tmp_path, agent):
    told = story(
        Think("Hm"),
        Say("On it"),
        Anchor(0),
        Call(Shell("make"), "broken", 12.5, exit_code=2),
        Call(Edit("a.py", "one", "two")),
        Call(Write("b.py", "three")),
        *(
            Call(tool)
            for tool in (Read("a.py"), Search("two"), Fetch("https://a.example"), Mcp("db", "ask", {}))
        ),
        role=WRITERS[agent.name].role,
    )
    session = played(tmp_path, told, agent)

    [run] = session["runs"]
    make, *others = run["tool_calls"]
    assert (session["cwd"], session["state"]) == ("/home/dev/shop", "idle")
    assert (run["user_prompt"], run["status"]) == ("Go", "ok")
    assert (make["summary"], make["status"], make["exit_code"]) == ("make", "error", 2)
    assert make["end_ts"] - make["start_ts"] == 12_500
    assert 0 < make["start_ts"] - START < 3000
    assert "broken" in make["result"]
    assert [call["family"] for call in others[:2]] == ["write", "write"]
    assert [call["status"] for call in others] == ["ok"] * 6
    assert session["usage"]["output_tokens"] > 0


def test_the_wait_for_an_approval_is_kept_apart_from_the_call(tmp_path):
    session = played(tmp_path, story(Anchor(0), Call(Shell("deploy"), seconds=3, approval=40)), CAST[0])

    [call] = calls_of(session)
    assert (call["exec_ts"] - call["start_ts"], call["end_ts"] - call["exec_ts"]) == (40_000, 3000)
    assert session["runs"][0]["time"]["waiting_ms"] == 40_000


def test_a_role_that_cannot_record_a_step_is_named(tmp_path):
    with pytest.raises(TypeError, match='role "worker"'):
        played(tmp_path, story(Anchor(0), Call(Shell("deploy"), approval=1), role="worker"), CAST[0])


def test_a_night_asleep_is_not_played_on_waking(tmp_path):
    player = Player(tmp_path, AGENTS, START)
    player.schedule(0, itertools.repeat(story(Call(Shell("make"), seconds=100))))

    assert 0 < player.advance(START + 8 * HOUR) - (START + 8 * HOUR) <= 100_000
    assert 2 < len(list(tmp_path.rglob("*.jsonl"))) < 10
