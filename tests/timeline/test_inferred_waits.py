"""Time that a tool cannot have taken, in transcripts that do not record approvals."""

import pytest

from runfall.events import CallAbandoned
from tests.support.story import Story, at, calls, named

main = Story()


def run_of(pipeline, *events):
    pipeline.tell(main.prompt(0), *events, agent="claude-code", now=at(5000))
    return named(pipeline)["runs"][0]


def waits(run):
    return [
        ((w["start_ts"] - at(0)) / 1000, (w["end_ts"] - at(0)) / 1000, w["inferred"]) for w in run["waits"]
    ]


@pytest.mark.parametrize(
    ("name", "tool_input", "result", "wait_ends"),
    [
        ("Edit", {}, {}, 996),
        ("Read", {}, {}, 996),
        ("Bash", {"command": "make"}, {}, 881),
        ("Bash", {"command": "make", "timeout": 600_000}, {}, 401),
        ("Bash", {"command": "make", "timeout": 997_000}, {}, None),
        ("Bash", {"command": "make", "timeout": "soon"}, {}, 881),
        ("Bash", {"command": "cd api && pytest -x"}, {"result": "== 3 passed in 2.00s ==\n"}, 999),
        ("Bash", {"command": "pytest && make"}, {"result": "== 3 passed in 2.00s ==\n"}, 881),
        ("Bash", {"command": "make"}, {"status": "denied"}, 1001),
        ("Bash", {"command": "cd api && git add -A && git status"}, {}, 996),
        ("Bash", {"command": "git add -A && git commit"}, {}, 881),
        ("Bash", {"command": "git add $(make list)"}, {}, 881),
        ("Bash", {"command": "git status | make"}, {}, 881),
        ("WebFetch", {}, {"duration_ms": 2000}, 999),
        ("WebFetch", {}, {}, None),
        ("Grep", {}, {}, None),
        ("Task", {}, {"duration_ms": 2000}, None),
    ],
)
def test_what_a_tool_cannot_have_taken_is_an_inferred_wait(pipeline, name, tool_input, result, wait_ends):
    run = run_of(pipeline, main.call(1, "a", name, input=tool_input), main.result(1001, "a", **result))
    assert waits(run) == ([(1, wait_ends, True)] if wait_ends else [])
    assert run["tool_calls"][0]["waiting_ms"] == run["time"]["waiting_ms"]


def test_a_command_past_the_default_timeout_is_believed_while_the_default_may_have_been_raised(pipeline):
    assert waits(run_of(pipeline, *main.whole_call(1, 601, "a", "Bash"))) == []


def test_a_recorded_start_is_believed(pipeline):
    run = run_of(pipeline, main.call(1, "a", "Edit", exec_ts=at(2)), main.result(1001, "a"))
    assert (waits(run), run["tool_calls"][0]["queued_ms"]) == ([], 1000)


def test_a_wait_that_the_process_reported_is_not_inferred_again(pipeline):
    pauses = (main.presence(1.2, "waiting"), main.presence(900, "busy"))
    assert waits(run_of(pipeline, main.call(1, "a", "Edit"), *pauses, main.result(901, "a"))) == [
        (1.2, 900, False)
    ]


def test_time_behind_an_earlier_call_is_queueing_whichever_result_is_read_first(pipeline):
    run_of(pipeline, main.call(1, "tests", "Bash"), main.call(2, "edit", "Edit"), main.result(101, "edit"))
    run = run_of(pipeline, main.result(100, "tests"))
    edit = calls(named(pipeline.restart()))["edit"]
    assert (waits(run), edit["waiting_ms"], edit["queued_ms"]) == ([], 0, 98_000)


def test_a_result_that_was_held_back_for_a_slower_call_is_no_wait(pipeline):
    both = (main.call(1, "read", "Read"), main.call(1.1, "go", "Task"))
    assert waits(run_of(pipeline, *both, main.result(600, "read"), main.result(600.01, "go"))) == []


def test_a_call_with_no_result_claims_no_time_after_the_model_went_on(pipeline):
    dropped = (main.call(1, "lost", "Grep"), CallAbandoned(session="main", key="lost"))
    run = run_of(pipeline, *dropped, *main.whole_call(50, 150, "tests", "Bash"), main.say(160), main.end(160))
    assert run["time"] == {
        "model_ms": 11_000,
        "waiting_ms": 0,
        "tools_ms": {"search": 49_000, "shell": 100_000},
    }
    assert run["tool_calls"][0]["dropped_ts"] == at(50)


def test_a_dropped_call_claims_nothing_of_a_call_that_followed_at_once(pipeline):
    dropped = (main.call(1, "lost", "Grep"), CallAbandoned(session="main", key="lost"))
    run_of(pipeline, *dropped, *main.whole_call(3, 159, "tests", "Bash"))
    run = run_of(pipeline, main.say(160), main.end(160))
    assert run["time"]["tools_ms"] == {"search": 3_000, "shell": 156_000}


@pytest.mark.parametrize(("first", "queued_ms"), [("Edit", 598_000), ("Grep", 0)])
def test_a_tool_that_runs_beside_others_is_held_up_only_by_a_wait(pipeline, first, queued_ms):
    run = run_of(
        pipeline, *main.whole_call(1, 600, "a", first), *main.whole_call(2, 601, "b", "mcp__db__query")
    )
    assert run["tool_calls"][1]["queued_ms"] == queued_ms


def test_a_command_that_would_have_yielded_long_before_has_waited(pipeline):
    pipeline.tell(main.prompt(0), *main.whole_call(1, 1001, "a", "exec_command"), agent="codex")
    assert waits(named(pipeline)["runs"][0]) == [(1, 971, True)]
