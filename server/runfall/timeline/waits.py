"""When a run waited for the person: by what its calls record, else by what its process said at the time."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter

from runfall.model import Call, Wait
from runfall.timeline.process import Pause
from runfall.timeline.run_index import IndexedCall, RunIndex
from runfall.timeline.sorted_list import FOREVER, tail

CLOCK_SLACK_MS = 500  # between the agent's status and its transcript
ASKING_MS = 3_000  # a subagent that was silent for longer before a pause did not cause it

# Entries sort by the end of the call or pause that each wait comes from, as no later change affects it.
_Entry = tuple[int, int, int, str, bool]  # then the wait's start, end and call, and whether it is inferred


class Waits:
    def __init__(self) -> None:
        self.all: list[Wait] = []  # by start; replaced and never changed, as rows share it
        self._entries: list[_Entry] = []
        self._waits: list[Wait] = []  # in the order of the entries

    def update(
        self,
        index: RunIndex,
        pauses: Iterable[Pause],
        pauses_above: Iterable[Pause],
        since: int,
        closed_at: int | None,
    ) -> int:
        """Works out again the waits that reach to `since`. Returns the start of the first that has changed.

        A subagent has no process of its own, so `pauses_above` are those of the sessions above it.
        """
        limit = FOREVER if closed_at is None else closed_at
        entries = chain(_of_calls(index, since), _of_pauses(index, pauses), _of_subagent(index, pauses_above))
        found = (
            (reach, start, min(end, limit), call, inferred) for reach, start, end, call, inferred in entries
        )
        new = sorted(entry for entry in found if entry[2] > entry[1])
        kept = bisect_left(self._entries, (since,))
        old = self._entries[kept:]
        if new == old:
            return FOREVER
        self._entries[kept:] = new
        self._waits[kept:] = map(_wait, new)
        self.all = sorted(self._waits, key=attrgetter("start_ts"))
        return min((entry[1] for entry in set(old) ^ set(new)), default=FOREVER)

    def since(self, ts: int) -> Iterator[Wait]:
        return map(_wait, tail(self._entries, ts))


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
    return min(unstarted, key=lambda call: (call.family in rarely_asked, call.index, call.id), default=None)


def _wait(entry: _Entry) -> Wait:
    _, start_ts, end_ts, call_id, inferred = entry
    return Wait(
        start_ts=start_ts,
        end_ts=None if end_ts == FOREVER else end_ts,
        call_id=call_id or None,
        inferred=inferred,
    )


def _of_calls(index: RunIndex, since: int) -> Iterator[_Entry]:
    for call in index.calls_since(since):
        if span := _recorded(index, call):
            inferred = call.approval is not None and call.approval.ground == "inferred"
            yield call.row.end_ts or FOREVER, *span, call.row.id, inferred


def _of_pauses(index: RunIndex, pauses: Iterable[Pause]) -> Iterator[_Entry]:
    for end_ts, start_ts in pauses:
        candidates = index.calls_since(start_ts, begun_by=start_ts + CLOCK_SLACK_MS)
        row = awaited_call((each.row for each in candidates), start_ts)
        if row is None:
            yield end_ts, start_ts, end_ts, "", False
        elif not _recorded(index, index.calls[row.id]):
            yield end_ts, start_ts, min(filter(None, (end_ts, row.exec_ts, row.end_ts))), row.id, False


def _of_subagent(index: RunIndex, pauses: Iterable[Pause]) -> Iterator[_Entry]:
    caused = (
        each
        for each in pauses
        if index.last_before(each.start_ts + CLOCK_SLACK_MS) >= each.start_ts - ASKING_MS
    )
    return (entry for entry in _of_pauses(index, caused) if entry[3])


def _recorded(index: RunIndex, call: IndexedCall) -> tuple[int, int] | None:
    row, item, approval = call
    if item.start and item.start.asks_person:
        return row.start_ts, row.end_ts or FOREVER
    if approval:
        return max(approval.ts, row.start_ts), min(approval.end_ts or FOREVER, row.end_ts or FOREVER)
    end_ts = row.end_ts if row.status == "denied" else row.exec_ts
    if not (item.result and item.result.waited) or end_ts is None:
        return None
    # Calls that change things run in turn, so the question came only when those before it were done.
    for other in index.calls_ended_before(end_ts):
        if other.end_ts is None or other.end_ts <= row.start_ts:
            break
        if other.index < row.index:
            return other.end_ts, end_ts
    return row.start_ts, end_ts
