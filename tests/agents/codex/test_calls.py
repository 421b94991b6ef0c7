import json

import pytest

from runfall.tail.reader import TOO_LARGE
from runfall.tail.records import MAX_VALUES
from tests.agents.codex.rollouts import START, Rollout, command_output, runs_of


def test_a_call_ends_with_its_item_while_its_output_waits_for_a_slower_one(tmp_path):
    rollout = Rollout(tmp_path).prompt("Go").call("slow", cmd="make").call("quick", cmd="ls")
    rollout.item("CommandExecution", "quick", 100, 400, exit_code=2, status="failed", aggregated_output="no")

    calls = rollout.calls()
    assert calls["slow"]["status"] == "open"
    assert [calls["quick"][name] for name in ("status", "exit_code", "end_ts", "result")] == [
        "error",
        2,
        START + 400,
        "no",
    ]


def test_in_a_legacy_rollout_the_wall_time_ends_a_call_whose_output_was_held_back(tmp_path):
    rollout = Rollout(tmp_path, paginated=False).prompt("Go").call("slow", at=100).call("quick", at=100)
    rollout.output("slow", command_output(seconds=9), at=9500).output("quick", command_output(seconds=0.35))

    calls = rollout.calls()
    assert (calls["slow"]["end_ts"], calls["slow"]["approximate"]) == (START + 9500, False)
    assert (calls["quick"]["end_ts"], calls["quick"]["approximate"]) == (START + 600, True)


def test_a_yielded_command_goes_on_until_a_poll_sees_it_exit(tmp_path):
    running = command_output(state="running with session ID 7")
    rollout = (
        Rollout(tmp_path, paginated=False).prompt("Go").call("build", cmd="make").output("build", running)
    )
    rollout.call("poll", "write_stdin", session_id=7).output("poll", running)
    assert rollout.calls()["build"]["background"] == {"status": "open", "end_ts": None, "exit_code": None}

    rollout.call("last", "write_stdin", session_id=7)
    rollout.output("last", command_output(state="exited with code 1"), at=5000)
    calls = rollout.calls()
    assert calls["build"]["background"] == {"status": "error", "end_ts": START + 5000, "exit_code": 1}
    assert (calls["poll"]["summary"], calls["poll"]["background"]) == ("… make", None)


def test_a_placeholder_is_no_answer(tmp_path):
    call = Rollout(tmp_path).prompt("Go").call("lost").output("lost", "aborted").calls()["lost"]
    assert (call["status"], call["end_ts"], call["result"]) == ("interrupted", None, None)


def test_the_next_turn_interrupts_a_call_that_a_crash_left_open(tmp_path):
    call = Rollout(tmp_path).prompt("Go").call("lost").prompt("Again").calls()["lost"]
    assert (call["status"], call["end_ts"]) == ("interrupted", None)


def test_calls_that_share_an_id_are_paired_in_order(tmp_path):
    rollout = Rollout(tmp_path).prompt("Go").call("call_0", cmd="a").call("call_0", cmd="b")
    rollout.output("call_0", "A").output("call_0", "B").call("call_0", cmd="c").output("call_0", "C")

    (run,) = rollout.session()["runs"]
    assert [(call["summary"], call["result"]) for call in run["tool_calls"]] == [
        ("a", "A"),
        ("b", "B"),
        ("c", "C"),
    ]


def outcomes(rollout):
    runs = runs_of(rollout.session())
    return [(call["summary"], call["status"], call["result"]) for run in runs for call in run["tool_calls"]]


@pytest.mark.parametrize(
    "between",
    [
        lambda rollout: rollout.output("call_1", "Other"),
        lambda rollout: rollout.tokens(5, 5),
        lambda rollout: rollout.message("assistant", "Once more."),
        lambda rollout: rollout.type("Again"),
        lambda rollout: rollout.prompt("Again"),
    ],
    ids=["an output", "a count of tokens", "a reply", "a prompt with no marker", "a turn"],
)
def test_a_call_that_got_no_output_does_not_take_that_of_a_later_one_with_its_id(tmp_path, between):
    rollout = Rollout(tmp_path, paginated=False).type("Go").call("call_0", cmd="a").call("call_1", cmd="x")
    between(rollout).call("call_0", cmd="b").output("call_0", "B")

    first, _, last = outcomes(rollout)
    assert (first, last) == (("a", "interrupted", None), ("b", "ok", "B"))


def test_a_late_output_never_goes_back_past_a_later_call_with_its_id(tmp_path):
    rollout = Rollout(tmp_path).prompt("Go").call("call_0", cmd="a").prompt("Again").call("call_0", cmd="b")
    rollout.output("call_0", "B").output("call_0", "B")
    assert outcomes(rollout) == [("a", "interrupted", None), ("b", "ok", "B")]


def test_the_item_of_an_interrupted_call_does_not_end_a_later_one_with_its_id(tmp_path):
    rollout = Rollout(tmp_path).prompt("Go").call("call_0", cmd="a").output("call_0", "aborted by user")
    first_turn = rollout.turn_id
    rollout.event("turn_aborted").prompt("Again").call("call_0", cmd="b")
    rollout.item("CommandExecution", "call_0", 50, 900, turn_id=first_turn, exit_code=-1, status="failed")
    assert outcomes(rollout)[1] == ("b", "open", None)


def test_items_that_share_an_id_find_their_calls_by_the_command(tmp_path):
    rollout = Rollout(tmp_path).prompt("Go").call("call_0", cmd="serve")
    rollout.output("call_0", command_output(state="running with session ID 7"))
    rollout.call("call_0", cmd="make").call("call_0", cmd="ls")
    for command, end in (("ls", 800), ("serve", 900)):
        rollout.item("CommandExecution", "call_0", 50, end, command=["sh", "-c", command], exit_code=2)

    serve, make, ls = rollout.session()["runs"][0]["tool_calls"]
    assert serve["background"] == {"status": "error", "end_ts": START + 900, "exit_code": 2}
    assert (make["status"], ls["end_ts"]) == ("open", START + 800)


def test_an_output_that_comes_before_its_call_is_still_its_result(tmp_path):
    call = Rollout(tmp_path).prompt("Go").output("early", "A").call("early").finish().calls()["early"]
    assert (call["name"], call["status"], call["result"]) == ("exec_command", "ok", "A")


def test_a_search_that_the_provider_ran_is_a_call_of_unknown_length(tmp_path):
    rollout = Rollout(tmp_path).prompt("Go")
    for query in ("tax", "vat"):
        rollout.model_item("web_search_call", status="completed", action={"type": "search", "query": query})

    (run,) = rollout.session()["runs"]
    shown = [
        (call["family"], call["summary"], call["status"], call["approximate"]) for call in run["tool_calls"]
    ]
    assert shown == [("web", "tax", "ok", True), ("web", "vat", "ok", True)]


def test_a_question_makes_the_session_wait(tmp_path):
    rollout = (
        Rollout(tmp_path).prompt("Go").call("ask", "request_user_input", at=100).output("ask", "{}", at=900)
    )
    assert rollout.session()["runs"][0]["time"]["waiting_ms"] == 800


def test_an_output_past_the_limits_still_ends_its_call(tmp_path):
    call = Rollout(tmp_path).prompt("Go").call("big").output("big", [0] * 2 * MAX_VALUES).calls()["big"]
    assert call["status"] == "ok"
    assert call["result"] == TOO_LARGE


def test_a_spawn_with_no_item_is_linked_by_the_path_of_its_task(tmp_path):
    parent = Rollout(tmp_path, paginated=False).prompt("Go").call("spawn", "spawn_agent", task_name="tests")
    parent.output("spawn", json.dumps({"task_name": "/root/tests"}))
    spawn = {"parent_thread_id": parent.id, "agent_path": "/root/tests"}
    child = Rollout(tmp_path, 2, at=60, source={"subagent": {"thread_spawn": spawn}}).prompt("Test")

    assert parent.calls()["spawn"]["child_session_id"] == child.session()["id"]


@pytest.mark.parametrize("paginated", [True, False])
def test_history_that_is_written_again_changes_nothing(tmp_path, paginated):
    rollout = Rollout(tmp_path, paginated=paginated)
    for nth in (1, 2):
        rollout.prompt(f"Go {nth}").call("call_0", cmd="make").output("call_0", "A").tokens(
            5 * nth, 5
        ).finish()
    before = rollout.session()
    rollout.path.write_bytes(rollout.path.read_bytes() * 2)
    assert (len(before["runs"]), rollout.session()) == (2, before)
    after = rollout.prompt("Go on").tokens(13, 3).finish().session()
    assert (len(after["runs"]), after["usage"]["output_tokens"]) == (3, 13)


def test_an_output_that_comes_in_a_later_turn_still_ends_its_call(tmp_path):
    rollout = Rollout(tmp_path).prompt("Go").call("slow").prompt("Well?").output("slow", "A").finish()
    calls = [
        [(call["status"], call["result"]) for call in run["tool_calls"]] for run in runs_of(rollout.session())
    ]
    assert calls == [[("ok", "A")], []]


def test_outputs_that_come_after_their_turn_pair_in_order_with_calls_of_one_id(tmp_path):
    rollout = Rollout(tmp_path).prompt("Go").call("0", cmd="first").call("0", cmd="second")
    rollout.event("turn_aborted").output("0", "one").output("0", "two")
    [run] = rollout.session()["runs"]
    assert [(call["summary"], call["result"]) for call in run["tool_calls"]] == [
        ("first", "one"),
        ("second", "two"),
    ]
