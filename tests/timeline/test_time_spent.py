from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runfall.model import Call, Wait
from runfall.timeline.time_spent import TimeSplit, claims
from tests.support.story import Story, at, named

main = Story()
moments = st.integers(1, 40)
spans = st.tuples(moments, moments).map(sorted)
maybe_open = st.tuples(spans, st.booleans()).map(lambda each: (each[0][0], None if each[1] else each[0][1]))


def call(index, span, family):
    ids = dict.fromkeys(("id", "native_id", "session_id", "run_id", "name", "summary"), "")
    return Call(**ids, index=index, family=family, status="ok", start_ts=span[0], end_ts=span[1])


def owner_of(moment, waits, calls, delegated):
    """The rule as the manual gives it, one moment at a time."""

    def covers(start, end):
        return start <= moment < (end or 99)

    if any(covers(wait.start_ts, wait.end_ts) for wait in waits):
        return "waiting"
    running = [each for each in calls if covers(each.start_ts, each.end_ts)]
    if still_open := [each for each in running if each.end_ts is None]:
        return min(still_open, key=lambda each: each.start_ts).family
    if running:
        return max(running, key=lambda each: each.end_ts).family
    return "subagent" if any(covers(*each) for each in delegated) else "model"


@given(
    span=spans,
    waits=st.lists(maybe_open, max_size=3),
    calls=st.lists(st.tuples(maybe_open, st.sampled_from(["shell", "read", "subagent"]))),
    delegated=st.lists(spans, max_size=2),
    since=moments,
)
def test_the_parts_sum_to_the_span_and_each_moment_has_its_owner(span, waits, calls, delegated, since):
    waits = [Wait(start_ts=start, end_ts=end, call_id=None) for start, end in waits]
    calls = [call(index, *each) for index, each in enumerate(calls)]
    split = TimeSplit()
    time = split.update(span, 0, claims(waits, calls, delegated))
    parts = Counter(model=time.model_ms, waiting=time.waiting_ms, **time.tools_ms)
    assert parts.total() == span[1] - span[0]
    assert parts == Counter(owner_of(moment, waits, calls, delegated) for moment in range(*span))
    assert split.update(span, since, claims(waits, calls, delegated)) == time


def test_an_approval_is_the_persons_time_from_when_the_call_before_it_ended(pipeline):
    asked = (main.call(1, "first"), main.call(1.5, "second", exec_ts=at(10)))
    pipeline.tell(main.prompt(0), *asked, main.result(4, "first"), main.result(12, "second", waited=True))
    (run,) = named(pipeline)["runs"]
    assert [(wait["start_ts"], wait["end_ts"]) for wait in run["waits"]] == [(at(4), at(10))]
    assert run["time"] == {"model_ms": 1000, "waiting_ms": 6000, "tools_ms": {"shell": 5000}}


@pytest.mark.parametrize("recorded", [{}, {"exec_ts": at(61)}], ids=["inferred", "recorded"])
def test_an_edit_that_is_queued_behind_a_build_leaves_the_build_its_time(pipeline, recorded):
    edit = main.call(1.5, "edit", name="Edit", input={"file_path": "a.py"}, **recorded)
    pipeline.tell(main.prompt(0), main.call(1, "build"), edit, main.result(61, "build"))
    pipeline.tell(main.result(61.2, "edit"))
    assert named(pipeline)["runs"][0]["time"]["tools_ms"] == {"shell": 60_000, "write": 200}


def test_a_wait_that_was_seen_live_and_then_recorded_is_one_wait(pipeline):
    pipeline.tell(main.prompt(0), main.call(1, "a"), main.presence(1.2, "waiting"))
    (run,) = named(pipeline)["runs"]
    assert run["waits"] == [
        {"start_ts": at(1.2), "end_ts": None, "call_id": run["tool_calls"][0]["id"], "inferred": False}
    ]
    pipeline.tell(
        main.presence(7, "busy"), main.call(7, "a", exec_ts=at(7)), main.result(8, "a", waited=True)
    )
    assert [(wait["start_ts"], wait["end_ts"]) for wait in named(pipeline)["runs"][0]["waits"]] == [
        (at(1), at(7))
    ]


def test_a_refused_call_waited_until_it_was_refused(pipeline):
    pipeline.tell(main.call(1, "a", exec_ts=at(2)), main.result(5, "a", "denied", waited=True))
    assert named(pipeline)["runs"][0]["time"] == {"model_ms": 0, "waiting_ms": 4000, "tools_ms": {}}
