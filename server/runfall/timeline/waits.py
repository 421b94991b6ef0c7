"""When a run waited for the person: by what its calls record, else by what its process said at the time."""

from collections.abc import Iterable, Sequence

from runfall.model import Call, Wait
from runfall.timeline.facts import CallFacts, Pause
from runfall.timeline.records import RunRecord

CLOCK_SLACK_MS = 500  # between the agent's status and its transcript


def waits_of(run: RunRecord, calls: Sequence[Call], closed_at: int | None) -> list[Wait]:
    asking = (
        call
        for call in run.calls.values()
        if (call.facts.ask and call.facts.ask.asks_person) or (call.facts.answer and call.facts.answer.waited)
    )
    waits = [wait for call in asking if call.row and (wait := _recorded_wait(call.facts, call.row, calls))]
    recorded = {wait.call_id for wait in waits}
    for mark in run.facts.marks.values():
        if type(mark) is Pause:
            call = awaited_call(calls, mark.ts)
            if call is None or call.id not in recorded:
                waits.append(_paused_wait(mark, call))
    if closed_at is not None:
        for wait in waits:
            wait.end_ts = min(wait.end_ts or closed_at, closed_at)
    lasting = (wait for wait in waits if wait.end_ts is None or wait.end_ts > wait.start_ts)
    return sorted(lasting, key=lambda wait: wait.start_ts)


def awaited_call(calls: Iterable[Call], ts: int) -> Call | None:
    """The call that the person is most likely being asked about at `ts`: the process never names it."""
    unstarted = (
        call
        for call in calls
        if call.start_ts <= ts + CLOCK_SLACK_MS
        and (call.status == "open" or (call.end_ts or 0) >= ts)
        and (call.exec_ts or ts) >= ts
    )
    rarely_asked = ("read", "search", "subagent")
    return min(unstarted, key=lambda call: (call.family in rarely_asked, call.index), default=None)


def _paused_wait(pause: Pause, call: Call | None) -> Wait:
    ends = (pause.end_ts, call.exec_ts, call.end_ts) if call else (pause.end_ts,)
    end_ts = min(filter(None, ends), default=None)
    return Wait(start_ts=pause.ts, end_ts=end_ts, call_id=call.id if call else None)


def _recorded_wait(facts: CallFacts, call: Call, calls: Sequence[Call]) -> Wait | None:
    if facts.ask and facts.ask.asks_person:
        return Wait(start_ts=call.start_ts, end_ts=call.end_ts, call_id=call.id)
    end_ts = call.end_ts if call.status == "denied" else call.exec_ts
    if end_ts is None:
        return None
    # Calls that change things run in turn, so the question came only when those before it were done.
    before = (
        each.end_ts for each in calls if each.index < call.index and each.end_ts and each.end_ts < end_ts
    )
    return Wait(start_ts=max(call.start_ts, *before, 0), end_ts=end_ts, call_id=call.id)
