"""A command that is polled, directly or from scripts, is one piece of work."""

import json

import pytest

from tests.agents.codex.rollouts import START, Rollout, calls_of, command_output
from tests.support.pipeline import Pipeline

RUNNING = "running with session ID 7"
POLL = 'text(await tools.write_stdin({session_id: 7, chars: ""}))'


def script_output(*blocks, state="completed"):
    texts = [f"Script {state}\nWall time 1.0 seconds\nOutput:\n", *blocks]
    return [{"type": "input_text", "text": text} for text in texts]


def chunk(output="", **state):
    return json.dumps({"chunk_id": "a1", **state, "output": output}, separators=(",", ":"))


def started_by_script(home, **options):
    rollout = (
        Rollout(home, **options).prompt("Go").script("build", 'text(await tools.exec_command({cmd: "make"}))')
    )
    return rollout.output("build", script_output(chunk("one\n", session_id=7)))


def process_ended(rollout, end):
    return rollout.item("CommandExecution", "exec-1", 55, end, command="make", process_id="7", exit_code=2)


@pytest.fixture
def pipeline(tmp_path):
    with Pipeline.of(tmp_path / "data", "codex", tmp_path / "home", now=START) as pipeline:
        yield pipeline


def test_polls_bring_the_commands_output_and_keep_its_clock(tmp_path, pipeline):
    rollout = Rollout(tmp_path / "home").prompt("Go").call("build", cmd="make")
    rollout.output("build", command_output("one\ntw", RUNNING))
    rollout.call("poll0", "write_stdin", session_id=7).output("poll0", command_output("o\n", RUNNING), 1000)
    for number in range(1, 13):
        rollout.call(f"poll{number}", "write_stdin", session_id=7)
        rollout.output(f"poll{number}", command_output("", RUNNING), number * 30_000)

    calls = calls_of(pipeline.drain(START + rollout.at).export())
    progress = calls["build"]["progress"]
    assert (progress["last_line"], progress["output_ts"]) == ("two", START + 1000)
    assert calls["poll12"]["polls_call_id"] == calls["build"]["id"]
    assert [(alert.kind, alert.call_id) for alert in pipeline.alerts()] == [("stuck", calls["build"]["id"])]


def test_a_command_that_a_script_leaves_running_is_followed_through_later_scripts(tmp_path, pipeline):
    rollout = started_by_script(tmp_path / "home")
    rollout.script("whole", POLL).output("whole", script_output(chunk("two\n", session_id=7)))
    rollout.script("slow", POLL).output("slow", script_output(state="running with cell ID 3"))
    rollout.call("wait", "wait", cell_id="3").output("wait", script_output("three\n"))

    calls = calls_of(pipeline.drain(START + 2000).export())
    build = calls.pop("build")
    assert (build["background"]["status"], build["progress"]["last_line"]) == ("open", "three")
    assert {(call["polls_call_id"], call["summary"], call["background"]) for call in calls.values()} == {
        (build["id"], "… make", None)
    }

    calls = process_ended(rollout, 5000).calls()
    assert calls["build"]["background"] == {"status": "error", "end_ts": START + 5000, "exit_code": 2}
    assert calls["exec-1"]["parent_call_id"] == build["id"]


def test_without_items_a_scripts_poll_ends_the_command(tmp_path):
    rollout = started_by_script(tmp_path, paginated=False)
    rollout.script("poll", POLL).output("poll", script_output(chunk(exit_code=2)), 5000)
    assert rollout.calls()["build"]["background"] == {
        "status": "error",
        "end_ts": START + 5000,
        "exit_code": 2,
    }


def test_a_command_that_ended_before_its_scripts_output_leaves_no_work(tmp_path):
    rollout = process_ended(Rollout(tmp_path).prompt("Go").script("build", "run()"), 900)
    assert rollout.output("build", script_output(chunk(session_id=7))).calls()["build"]["background"] is None


def test_a_script_that_does_more_than_poll_is_no_poll(tmp_path):
    rollout = started_by_script(tmp_path).script("more", POLL + '; tools.exec_command({cmd: "ls"})')
    more = rollout.output("more", script_output(chunk(exit_code=0))).calls()["more"]
    assert (more["polls_call_id"], rollout.calls()["build"]["background"]["status"]) == (None, "open")
