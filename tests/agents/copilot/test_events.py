import json

import pytest

from runfall.agents.fields import epoch_ms
from runfall.clock import wall_clock
from runfall.tail.reader import TOO_LARGE
from runfall.tail.records import MAX_RECORD_BYTES
from tests.agents.tours import Recording


@pytest.fixture
def tour(tmp_path):
    return Recording(tmp_path, "copilot/1.0.102", "session-state/*/events.jsonl")


def last_ts(tour):
    return epoch_ms(tour.records[-1]["timestamp"])


def add(tour, kind, data, **more):
    """Appends an event, a second after the last one."""
    about = {"id": f"added-{len(tour.records)}", "timestamp": last_ts(tour) + 1000}
    tour.records.append({"type": kind, "data": data, **about, **more})


def answer(tour, text):
    add(tour, "assistant.turn_start", {})
    add(tour, "assistant.message", {"content": text})
    add(tour, "assistant.turn_end", {})


def test_a_session_has_its_name_its_folder_and_a_command_to_resume_it(tour):
    session = tour.read().session
    assert (session["title"], session["cwd"]) == ("Shop: it's checked", "/home/dev/shop")
    assert session["resume_command"].endswith(f"copilot --resume={session['native_id']}")


def test_usage_leaves_the_cache_out_of_the_input_and_gives_each_subagent_its_own(tour):
    children = [session for session in tour.read().sessions if session["parent_session_id"]]
    names = ("input_tokens", "cache_read_tokens", "output_tokens", "cost_usd")
    assert [[child["usage"][name] for name in names] for child in children] == [[1200, 800, 100, None]] * 2


def test_runs_end_as_they_did(tour):
    assert {prompt: (run["status"], run["error"]) for prompt, run in tour.read().runs.items()} == {
        "Check the shop": ("ok", None),
        "Ask for help": ("ok", None),
        "Build it meanwhile": ("ok", None),
        "": ("ok", None),
        "Wait for ever": ("interrupted", None),
        "Try once more": ("error", "400 Too odd"),
        "Tidy up": ("interrupted", None),
    }


def test_background_work_ends_with_its_own_outcome(tour):
    build, far = tour.read().calls["build"]["background"], tour.calls["far"]["background"]
    assert (build["status"], build["exit_code"], far["status"]) == ("error", 2, "ok")


def test_the_reply_to_the_end_of_a_shell_is_the_persons_turn(tour):
    tour.cut_after("tool.execution_complete", '"build"')
    shell = tour.records[-1]["data"]["result"]["content"].rstrip(">").rpartition(" ")[2]
    answer(tour, "Started.")
    tour.read()
    ended = {"content": "Done", "kind": {"shellId": shell, "exitCode": 0}}
    add(tour, "system.notification", ended, timestamp=wall_clock())  # history raises no alert
    answer(tour, "Built.")
    assert [alert.text for alert in tour.read(last_ts(tour) + 5000).alerts] == ["Finished: Built."]


def test_a_step_that_reads_a_shell_unasked_and_then_answers_ends_the_run(tour):
    tour.cut_after("tool.execution_complete", '"build"')
    add(tour, "assistant.turn_start", {})
    add(tour, "assistant.message", {"toolRequests": [{"toolCallId": "read", "name": "read_bash"}]})
    add(tour, "tool.execution_complete", {"toolCallId": "read", "success": True})
    add(tour, "assistant.message", {"content": "Built."})
    add(tour, "assistant.turn_end", {})
    assert tour.read(last_ts(tour)).runs["Build it meanwhile"]["status"] == "ok"


def test_a_shell_that_is_stopped_is_interrupted(tour):
    tour.cut_after("tool.execution_complete", '"build"')
    shell = tour.records[-1]["data"]["result"]["content"].rstrip(">").rpartition(" ")[2]
    stop = {"toolCallId": "stop", "name": "stop_bash", "arguments": {"shellId": shell}}
    add(tour, "assistant.message", {"toolRequests": [stop]})
    add(tour, "tool.execution_complete", {"toolCallId": "stop", "success": True})
    assert tour.read().calls["build"]["background"]["status"] == "interrupted"


def test_an_approval_is_a_wait_from_its_request_to_its_answer(tour):
    asked, answered = (
        epoch_ms(tour.records[tour.index(f"permission.{step}", '"approved"')]["timestamp"])
        for step in ("requested", "completed")
    )
    wait = tour.read().runs["Tidy up"]["waits"][0]
    assert (wait["start_ts"], wait["end_ts"], wait["call_id"]) == (
        asked,
        answered,
        tour.calls["approved"]["id"],
    )


def test_an_approval_that_is_written_before_its_call_is_a_wait_too(tour):
    tour.cut_after("permission.requested", '"approved"')
    tour.records.insert(tour.index("assistant.message", '"approved"'), tour.records.pop())
    assert tour.read(last_ts(tour) + 1000).session["state"] == "waiting"


def test_a_second_approval_of_one_call_is_a_wait_too(tour):
    tour.cut_after("permission.completed", '"approved"')
    add(tour, "permission.requested", {"requestId": "paths", "permissionRequest": {"toolCallId": "approved"}})
    assert tour.read(last_ts(tour)).session["state"] == "waiting"
    add(tour, "permission.completed", {"requestId": "paths", "result": {"kind": "approved"}})
    assert tour.read(last_ts(tour)).session["state"] == "working"
    waits = [wait for run in tour.runs.values() for wait in run["waits"]]
    last_two = [(wait["call_id"], wait["end_ts"]) for wait in waits[-2:]]
    assert last_two == [(tour.calls["approved"]["id"], last_ts(tour) - ago) for ago in (2000, 0)]


def test_a_refusal_with_feedback_lets_the_run_go_on(tour):
    tour.cut_after("permission.requested", '"denied"')
    error = {"message": "The user rejected this tool call. User feedback: keep it", "code": "denied"}
    add(tour, "tool.execution_complete", {"toolCallId": "denied", "success": False, "error": error})
    tour.read(last_ts(tour))
    assert (tour.calls["denied"]["status"], tour.runs["Tidy up"]["status"]) == ("denied", "open")


def test_text_that_is_typed_mid_run_joins_the_run(tour):
    add(tour.cut_after('"toolCallId":"slow"'), "user.message", {"content": "Hurry", "delivery": "steering"})
    assert list(tour.read().runs) == ["Check the shop"]
    assert tour.said("user")[-1] == "Hurry"


def test_a_subagent_that_fails_has_its_error(tour):
    child = tour.cut_after('"toolCallId":"tests"').records[-1]["agentId"]
    add(tour, "subagent.failed", {"error": "No model"}, agentId=child)
    (run,) = next(each for each in tour.read().sessions if each["native_id"] == child)["runs"]
    assert (run["status"], run["error"]) == ("error", "No model")


def test_a_rewind_marks_the_runs_that_were_cut_from_the_file(tour):
    rewound_ts = last_ts(tour.read()) + 1000
    del tour.records[tour.index("user.message", "Try once more") :]
    add(tour, "session.info", {"infoType": "rewind"}, timestamp=rewound_ts)
    assert [prompt for prompt, run in tour.read().runs.items() if run["undone"]] == [
        "Try once more",
        "Tidy up",
    ]


def test_the_persons_own_command_and_a_fatal_error_are_set_apart(tour):
    assert tour.read().notices() == [("error", "400 Too odd"), ("command", "!echo mine"), ("output", "mine")]


def test_a_result_that_is_too_large_still_ends_its_call(tour):
    tour.records[tour.index("tool.execution_complete", '"tests"')]["data"]["result"] = "x" * MAX_RECORD_BYTES
    assert tour.read().calls["tests"]["status"] == "ok"
    assert TOO_LARGE in json.dumps(tour.calls["tests"], ensure_ascii=False)


def test_a_new_type_of_event_is_counted_under_its_release(tour):
    add(tour, "session.novelty", {})
    assert [(each.release, each.name) for each in tour.read().status.unknown] == [
        ("1.0.102", "session.novelty")
    ]
