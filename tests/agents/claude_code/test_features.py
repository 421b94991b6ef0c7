"""Workflows, teams, forks, goals and plans, as release 2.1.358 recorded them."""

import json

import pytest

from runfall.testing import truth_faults
from tests.agents.claude_code.recordings import (
    AFTER_FEATURES,
    AGENT,
    FEATURES,
    RELEASES,
    all_calls,
    files_of,
    run_of,
    session_of,
    truth_of,
    write,
)
from tests.support.pipeline import Pipeline


@pytest.fixture
def read(tmp_path):
    """Reads a recording. With `until`, each transcript ends before its first line that holds that text."""
    pipeline = Pipeline.of(tmp_path / "data", AGENT, write(tmp_path / "home", {"x": b""}), now=AFTER_FEATURES)

    def read(name, until=None):
        files = files_of(name if name in RELEASES + FEATURES else f"2.1.358-{name}")
        write(tmp_path / "home", {path: _cut(data, until) for path, data in files.items()})
        return pipeline.restart().drain()

    with pipeline:
        yield read


def _cut(data, text):
    return data[: data.rfind(b"\n", 0, data.index(text)) + 1] if text and text in data else data


def texts(pipeline, session, role):
    return [each.text for each in pipeline.messages(session["id"]) if each.role == role]


@pytest.mark.parametrize("name", FEATURES)
def test_each_feature_matches_its_truth(read, name):
    sessions, truth = read(name).export(), truth_of(name)
    assert truth_faults(truth, sessions) == []
    assert {each["native_id"]: (each["run_count"], each["state"]) for each in sessions} == {
        each["id"]: (each["run_count"], "idle") for each in truth["sessions"]
    }


@pytest.mark.parametrize("name", RELEASES + FEATURES)
def test_nothing_in_a_recording_is_unknown(read, name):
    assert [list(status.unknown) for status in read(name).status()] == [[]]


def test_a_workflow_is_one_subagent_call_with_its_agents_by_phase(read):
    sessions = read("workflow").export()
    workflow = session_of(sessions, "a5154be9")["runs"][0]["tool_calls"][0]
    assert (workflow["family"], workflow["summary"]) == ("subagent", "price-audit: Audit the price tables")
    assert json.loads(workflow["result"]) == "Both are fine."
    agents = [each for each in sessions if each["parent_call_id"] == workflow["id"]]
    assert [(each["phase"], each["title"]) for each in sorted(agents, key=lambda each: each["start_ts"])] == [
        ("Audit", "pears"),
        ("Audit", "Audit the plum prices"),
        ("Merge", "merge"),
    ]
    assert all(each["start_ts"] > workflow["start_ts"] for each in agents)


def test_a_session_works_while_its_workflow_runs(read):
    session = session_of(read("workflow", until=b"Both are fine").export(), "a5154be9")
    assert (session["state"], session["last_run_status"]) == ("working", "open")


def test_a_teammates_messages_are_no_prompts_and_have_no_tags(read):
    pipeline = read("team")
    lead = session_of(pipeline.export(), "44d3397c")
    assert texts(pipeline, lead, "user") == ["Have a teammate test the sorter"]
    assert texts(pipeline, lead, "system") == [
        "tester: Nine tests were added and pass.\n\ntester is idle: Reported."
    ]
    launch = all_calls([lead])[0]
    assert launch["result"] == "Nine tests were added and pass."
    assert launch["background"]["end_ts"] == 1_798_221_278_261  # when it went idle, not when the lead heard


def test_a_background_subagents_result_is_its_answer_once_it_has_one(read):
    def result(pipeline):
        return run_of(pipeline.export(), "Find out why the labels print twice")["tool_calls"][1]["result"]

    assert result(read("fork", until=b"called twice")).startswith("Async agent launched")
    assert result(read("fork")) == "The printer is called twice."


def test_a_goal_keeps_its_run_open_while_a_reply_is_judged(read, tmp_path):
    pipeline = read("goal", until=b"Stop hook feedback")
    (session,) = pipeline.export()
    with Pipeline.of(tmp_path / "then", AGENT, tmp_path / "home", now=session["last_ts"] + 3000) as then:
        assert then.drain().export()[0]["last_run_status"] == "open"
    assert session["title"] == "/goal All lint warnings in the shop are gone"
    assert session["title"] not in texts(pipeline, session, "system")


def test_a_paste_reads_as_it_was_typed(read):
    pipeline = read("paste")
    typed = [run["prompt"] for run in truth_of("2.1.358-paste")["sessions"][0]["runs"]]
    assert texts(pipeline, pipeline.export()[0], "user") == typed


def test_a_scheduled_prompt_begins_a_run_that_nobody_typed(read):
    runs = sorted(read("wakeup-sdk").export()[0]["runs"], key=lambda run: run["idx"])
    assert [(run["trigger"], run["call_count"]) for run in runs] == [("prompt", 2), ("wake", 1)]


def test_each_planning_call_says_what_changed(read):
    assert [call["summary"] for call in all_calls(read("planning").export())][1:6] == [
        "Add basket sizes",
        "Add the size column",
        "Backfill old baskets",
        "Task 1 in progress: Add the size column",
        "Task 1 completed: Add the size column",
    ]
