import pytest

from runfall.events import Prompted
from tests.agents.openclaw.entries import (
    SESSION,
    T0,
    answer,
    asks,
    call,
    decoded,
    header,
    message,
    outline,
    prompt,
    result,
    session_of,
    span,
)
from tests.support.pipeline import calls_of, fold

PLACEHOLDER = "[openclaw] missing tool result in session history; inserted synthetic error result."
CONCURRENT = {"idempotencyKey": "run:user"}


def marks(run_id):
    return {"__openclaw": {"runId": run_id}}


def spawn(at, child="agent:main:subagent:7"):
    accepted = {"status": "accepted", "childSessionKey": child}
    return (
        asks(at, call("spawn", "sessions_spawn", task="Count", label="stock")),
        result(at + 10, "spawn", name="sessions_spawn", details=accepted),
    )


@pytest.mark.parametrize("call_id", ["call_0", "functions.exec:0", "", "toolu_01LongAndSeeminglyUnique"])
def test_a_reused_id_names_a_new_call_each_time_and_results_pair_in_order(call_id):
    session = session_of(
        prompt(0),
        asks(1000, call(call_id, command="a")),
        result(1100, call_id, "A"),
        asks(2000, call(call_id, command="b"), call(call_id, command="c")),
        result(2100, call_id, "B"),
        result(2200, call_id, "C"),
    )
    pairs = [(each["input"]["command"], each["result"]) for each in calls_of(session)]
    assert pairs == [("a", "A"), ("b", "B"), ("c", "C")]


def test_history_that_is_written_again_changes_nothing():
    first = [prompt(0), asks(1000, call("call_0")), result(1100, "call_0"), answer(2000, usage={"output": 5})]
    second = [prompt(3000, "Again"), asks(4000, call("call_0")), result(4500, "call_0"), answer(5000)]
    assert session_of(*first, *second, *first, *second) == session_of(*first, *second)


def test_calls_that_ran_one_after_another_tell_when_each_began():
    session = session_of(prompt(0), asks(1000, call("a"), call("b")), result(3000, "a"), result(3500, "b"))
    assert [(span(each), each["exec_ts"], each["approximate"]) for each in calls_of(session)] == [
        ((1000, 3000), None, False),
        ((1000, 3500), T0 + 3000, False),
    ]


def test_results_that_waited_for_a_slower_sibling_are_approximate():
    session = session_of(
        prompt(0, **CONCURRENT),
        asks(1000, call("quick"), call("slow"), call("look", "read")),
        result(6000, "quick", details={"status": "completed", "durationMs": 300}),
        result(6001, "slow", details={"status": "completed", "durationMs": 4950}),
        result(6002, "look", name="read"),
    )
    times = [(span(each), each["approximate"]) for each in calls_of(session)]
    assert times == [((1000, 1300), True), ((1000, 6001), False), ((1000, 6002), True)]


def test_a_placeholder_interrupts_its_call_and_run_and_lends_them_no_time():
    session = session_of(prompt(0), asks(1000, call("a")), result(500_000, "a", PLACEHOLDER, isError=True))
    assert outline(session) == [("Go", "interrupted", ["a"])]
    assert (span(session["runs"][0]), span(calls_of(session)[0])) == ((0, 1000), (1000, None))


def test_a_prompt_that_was_queued_begins_its_run_when_its_turn_came():
    queued = prompt(9000, "Next", began=500)
    session = session_of(
        prompt(0), asks(1000, call("a")), result(8000, "a"), answer(8500), queued, answer(9500)
    )
    assert outline(session) == [("Go", "ok", ["a"]), ("Next", "ok", [])]


def test_two_channel_messages_of_one_second_are_two_runs():
    session = session_of(prompt(100, "One", began=0), answer(300), prompt(400, "Two", began=0), answer(700))
    assert outline(session) == [("One", "ok", []), ("Two", "ok", [])]


def test_a_request_that_failed_and_was_tried_again_is_one_run():
    failed = asks(1000, stopReason="error", errorMessage="Overloaded")
    assert outline(session_of(prompt(0), failed)) == [("Go", "error", [])]
    assert outline(session_of(prompt(0), failed, answer(9000))) == [("Go", "ok", [])]


def test_a_heartbeat_is_a_wake_that_begins_at_its_text():
    beat = prompt(5000, "[OpenClaw heartbeat poll]")
    _, wake = session_of(prompt(0), answer(1000), beat, answer(7000, "HEARTBEAT_OK"))["runs"]
    assert (wake["trigger"], wake["user_prompt"], span(wake)) == ("wake", "", (5000, 7000))


def test_a_copy_of_a_delivered_message_neither_ends_nor_begins_a_run():
    mirror = answer(1500, "Sent", model="delivery-mirror")
    session = session_of(prompt(0), asks(1000, call("a", "message")), mirror, result(1600, "a"), answer(2000))
    assert outline(session) == [("Go", "ok", ["a"])]


@pytest.mark.parametrize(
    "wake",
    [
        [
            prompt(5000, '[System Message] [sessionId: child] A subagent task "stock" just ended.'),
            answer(6000),
        ],
        [answer(6000)],
        [answer(6000, **marks("announce:v1:agent:main:subagent:7:run"))],
    ],
    ids=["february", "july", "september"],
)
def test_the_turn_that_a_subagent_wakes_continues_its_run(wake):
    (run,) = session_of(prompt(0), *spawn(1000), answer(2000), *wake)["runs"]
    assert span(run) == (0, 6000)


def test_an_archived_child_is_linked_through_the_announcement_of_its_end():
    announcement = prompt(5000, '[System Message] [sessionId: child] A subagent task "stock" just ended.')
    events = decoded(header(), prompt(0), *spawn(1000), answer(2000), announcement, answer(6000))
    events += decoded(header("child"), prompt(1100, "[Subagent Task]: Count"), answer(4000))
    sessions = {session["native_id"]: session for session in fold(events, agent="openclaw")}
    assert sessions["child"]["key"] == "agent:main:subagent:7"
    assert calls_of(sessions[SESSION])[0]["child_session_id"] == sessions["child"]["id"]


@pytest.mark.parametrize(
    "ending",
    [
        [prompt(9000, "System: [2026-12-25 04:31:00 UTC] Exec completed (glow-hav, code 2) :: no")],
        [
            asks(8000, call("poll", "process")),
            result(
                9000,
                "poll",
                name="process",
                details={"status": "failed", "sessionId": "glow-haven", "exitCode": 2},
            ),
        ],
    ],
    ids=["notice", "poll"],
)
def test_a_command_that_returns_early_goes_on_in_the_background(ending):
    early = result(2000, "a", "Command still running (session glow-haven, pid 7).")
    session = session_of(prompt(0), asks(1000, call("a")), early, *ending)
    assert calls_of(session)[0]["background"] == {"status": "error", "end_ts": T0 + 9000, "exit_code": 2}


@pytest.mark.parametrize(("outer", "inner_calls"), [("tool_search_code", 1), ("tool_call", 0)])
def test_a_script_shows_its_inner_calls_and_a_wrapper_does_not(outer, inner_calls):
    inner = {"toolCallId": "in", "parentToolCallId": "out", "toolName": "cron", "input": {}, "result": {}}
    inner |= {"startedAt": T0 + 1100, "timestamp": T0 + 1400}
    nested = message(1450, "custom", "", customType="openclaw.nested-tool.v1", details=inner)
    session = session_of(prompt(0), asks(1000, call("out", outer, id="cron")), nested, result(1500, "out"))
    parent, *inside = calls_of(session)
    expected = ("cron", parent["id"], (1100, 1400))
    assert [(each["name"], each["parent_call_id"], span(each)) for each in inside] == [expected] * inner_calls


def test_a_result_with_no_call_is_a_call_of_no_length():
    (only,) = calls_of(session_of(prompt(0), asks(900), result(1000, "ghost", name="nonesuch", isError=True)))
    assert (only["name"], only["status"], span(only)) == ("nonesuch", "error", (1000, 1000))


def test_what_a_fork_copied_counts_for_the_session_that_it_names():
    shared = [prompt(0), asks(1000, call("a")), result(1100, "a"), answer(2000)]
    fork = header("fork") | {"parentSession": f"/srv/sessions/{SESSION}.jsonl", "timestamp": "2020-01-01"}
    events = decoded(fork, *shared, prompt(3000, "Aside"), answer(4000)) + decoded(header(), *shared)
    outlines = {session["native_id"]: outline(session) for session in fold(events, agent="openclaw")}
    assert outlines == {SESSION: [("Go", "ok", ["a"])], "fork": [("Aside", "ok", [])]}


def test_a_message_whose_own_time_makes_no_sense_takes_its_entrys():
    session = session_of(prompt(0), asks(1000, call("a")), result(1150, "a", timestamp=T0 // 1000))
    assert span(calls_of(session)[0]) == (1000, 1150)


def test_usage_and_cost_add_up():
    usage = {"input": 1, "output": 2, "cacheRead": 3, "cacheWrite": 4, "cost": {"total": 0.25}}
    session = session_of(prompt(0), asks(1000, call("a"), usage=usage), answer(2000, usage=usage, model="m"))
    assert (session["model"], list(session["usage"].values())) == ("m", [2, 4, 6, 8, 0.5])


@pytest.mark.parametrize("call_id", ["toolu_a", "call_1"])
def test_a_result_that_was_written_before_its_call_is_still_its_result(call_id):
    session = session_of(prompt(0), result(3000, call_id), asks(1000, call(call_id)), answer(4000))
    (only,) = session["runs"][0]["tool_calls"]
    assert (only["status"], span(only)) == ("ok", (1000, 3000))


def test_a_result_with_no_call_does_not_answer_a_later_call_of_its_id():
    session = session_of(prompt(0), result(500, "call_1"), asks(1000, call("call_1")), result(3000, "call_1"))
    assert [span(each) for each in session["runs"][0]["tool_calls"]] == [(500, 500), (1000, 3000)]


def test_a_placeholder_is_known_by_its_mark_whatever_it_says():
    marked = result(9000, "toolu_a", "No result.", details={"openclawSyntheticMissingToolResult": True})
    (only,) = session_of(prompt(0), asks(1000, call("toolu_a")), marked)["runs"][0]["tool_calls"]
    assert (only["status"], only["end_ts"]) == ("interrupted", None)


def test_replies_to_overlapping_requests_keep_the_order_in_which_they_were_written():
    events = decoded(
        header(),
        prompt(0, "Revert it"),
        prompt(2000, "And show some code"),
        asks(4000, call("build"), began=100),
        result(5000, "build"),
        answer(9000, "Reverted.", began=5000),
        answer(9020, "Here is some code.", began=2002),
    )
    replies = sorted((each.place, each.text) for each in events if getattr(each, "role", "") == "assistant")
    assert [words for _, words in replies] == ["Reverted.", "Here is some code."]
    (session,) = fold(events, agent="openclaw", now=T0 + 600_000)
    assert [(run["trigger"], run["end_ts"] - T0) for run in session["runs"]][1:] == [("prompt", 9020)]


@pytest.mark.parametrize(
    ("error", "at_once"), [("400 prompt is too long", "error"), ("429 slow down", "open")]
)
def test_a_run_fails_with_its_error_once_no_retry_is_likely(error, at_once):
    events = decoded(header(), prompt(0), asks(1000, stopReason="error", errorMessage=error))
    soon, later = (fold(events, agent="openclaw", now=T0 + at)[0]["runs"][0] for at in (2000, 600_000))
    assert (soon["status"], later["status"], later["error"]) == (at_once, "error", error)


def test_a_cron_job_names_a_session_that_it_begins_and_no_other():
    job = prompt(5000, "[cron:9d16-34eb Frost warning] Check the forecast.")
    assert session_of(job, answer(6000))["title"] == "Cron: Frost warning"
    assert session_of(prompt(0, "Hello"), answer(1000), job, answer(6000))["title"] == "Hello"


@pytest.mark.parametrize(
    ("words", "provenance", "by_person"),
    [
        ("Check the shop", None, True),
        ("Check the shop", {"kind": "inter_session", "sourceTool": "sessions_send"}, False),
        ("[Subagent Task]: Check the shop", None, False),
        ("[cron:9d16 Shop] Check the shop", None, False),
        ("Read HEARTBEAT.md if it exists", None, False),
    ],
)
def test_only_what_a_person_typed_is_a_prompt_by_a_person(words, provenance, by_person):
    events = decoded(header(), prompt(0, words, provenance=provenance), answer(1000))
    assert any(isinstance(event, Prompted) and event.by_person for event in events) == by_person
