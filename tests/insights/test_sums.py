"""Whatever the events, Insights is the sum of the runs and calls that an export has."""

from collections import Counter
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from runfall.insights import Filter, gather
from runfall.store import queries, totals
from tests.support.pipeline import Pipeline, calls_of
from tests.support.story import at
from tests.timeline.generated import LAST_SECOND, Generator


def shares(*times):
    total = Counter()
    for time in times:
        total.update(model=time.model_ms, waiting=time.waiting_ms, **time.tools_ms)
    return +total


def seconds(part):
    return set(range(part["start_ts"], part["end_ts"], 1000))


def expected_shares(tops):
    total = Counter()
    for session in tops:
        runs = sorted(session["runs"], key=lambda run: (run["start_ts"], run["idx"]))
        for position, run in enumerate(runs):
            time = run["time"]
            assert time["model_ms"] + time["waiting_ms"] + sum(time["tools_ms"].values()) == 1000 * len(
                seconds(run)
            )
            total.update(model=time["model_ms"], waiting=time["waiting_ms"], **time["tools_ms"])
            delegated = set().union(*map(seconds, run["delegated"]))
            total["subagent"] -= 1000 * len(delegated & set().union(*map(seconds, runs[position + 1 :])))
    assert min(total.values(), default=0) >= 0
    return +total


@settings(max_examples=60, deadline=None)
@given(seed=st.integers(0, 2**32), cut=st.integers(0, LAST_SECOND))
def test_insights_is_the_sum_of_its_runs(seed, cut):
    with TemporaryDirectory() as scratch, Pipeline(scratch, now=at(LAST_SECOND)) as pipeline:
        sessions = pipeline.tell(*Generator(seed).generate()).export()
        with pipeline.store.reader.transaction() as db:
            periods = (Filter(), Filter(until=at(cut)), Filter(since=at(cut)))
            whole, before, after = (gather(db, period, None) for period in periods)
            calls = queries.calls(db, [call["id"] for call in calls_of(*sessions)])

    ids = {session["id"] for session in sessions}
    tops = [session for session in sessions if session["parent_session_id"] not in ids]
    assert whole.run_count == before.run_count + after.run_count == sum(len(top["runs"]) for top in tops)
    assert shares(whole.time) == shares(*(day.time for day in whole.days)) == expected_shares(tops)
    assert whole.inferred_waiting_ms <= whole.time.waiting_ms
    assert whole.idle_ms == before.idle_ms + after.idle_ms

    commands = [call for call in calls if call.command]
    assert sum(each.count for each in whole.commands) == len(commands)
    assert sum(each.failures for each in whole.commands) == sum(map(totals.has_failed, commands))
    assert sum(each.total_ms for each in whole.commands) == sum(totals.ran_ms(call) or 0 for call in commands)
    assert sum(each.waiting_ms for each in whole.approvals) == sum(call.waiting_ms for call in calls)
    assert sum(each.output_tokens for each in whole.models) == sum(
        session["usage"]["output_tokens"] for session in sessions
    )
