import msgspec
import pytest

from runfall.agents.kit import CallTracker, TrackedCall


def begin(calls, call_id, reply, nth=0):
    return calls.begin(TrackedCall(id=call_id, name="exec", reply=reply), nth).key


def test_a_unique_id_is_the_key_until_another_reply_uses_it():
    calls = CallTracker()
    assert [begin(calls, "x9f", reply) for reply in ("a", "b")] == ["x9f", "x9f@b#0"]


@pytest.mark.parametrize("counter", ["0", "call_0", "exec0", "functions.exec:0"])
def test_a_counter_gets_the_same_key_in_a_feed_that_joins_halfway(counter):
    from_the_start = CallTracker()
    first = begin(from_the_start, counter, "a")
    assert first != begin(from_the_start, counter, "b") == begin(CallTracker(), counter, "b")


def test_a_reply_that_is_written_again_keeps_its_keys():
    calls = CallTracker()
    once, again = ([begin(calls, "x9f", "a", nth) for nth in (0, 1)] for _ in range(2))
    assert once == again == ["x9f", "x9f@a#1"]


def test_results_go_to_the_latest_reply_first_in_first_out_and_a_repeat_to_the_last_call():
    calls = CallTracker()
    begin(calls, "0", "a")
    first, second = begin(calls, "0", "b"), begin(calls, "0", "b", 1)
    assert [calls.answer("0", ts) for ts in (1, 2, 3)] == [first, second, second]
    assert [call.reply for call in calls.open_calls()] == ["a"]


def test_the_result_of_an_unknown_call_has_its_id_as_its_key():
    assert CallTracker().answer("x9f", 1) == "x9f"


def test_an_abandoned_call_is_no_longer_open_but_still_gets_a_late_result():
    calls = CallTracker()
    key = begin(calls, "0", "a")
    assert [event.key for event in calls.abandon("s", calls.open_calls())] == [key]
    assert calls.open_calls() == []
    assert calls.answer("0", 1) == key


def test_old_calls_are_forgotten_but_none_of_the_latest_reply():
    calls = CallTracker()
    for reply in ("a", "b"):
        keys = [begin(calls, "0", reply, nth) for nth in range(100)]
    assert [call.key for call in calls.calls] == keys


def test_a_subclass_keeps_its_own_fields_across_a_restart():
    class Command(TrackedCall, kw_only=True):
        line: str

    calls = CallTracker()
    calls.begin(Command(id="0", reply=1, line="make"))
    restored = msgspec.json.decode(msgspec.json.encode(calls), type=CallTracker[Command])
    assert restored.match("0").line == "make"
