"""When a run waited for the person: as its calls record, as its process said, or as their lengths imply."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from typing import NamedTuple

from runfall.model import Call, Wait
from runfall.timeline.items import Approval
from runfall.timeline.process import Pause, ProcessHistory
from runfall.timeline.run_index import IndexedCall, RunIndex
from runfall.timeline.sorted_list import FOREVER, tail

CLOCK_SLACK_MS = 500  # between the agent's status and its transcript
QUICK_MS = 5_000  # no local read or edit takes longer
PYTEST_START_MS = 20_000  # its own figure leaves out the imports before it starts
LARGE_REPOSITORY_MS = 20_000  # there, a quick command of git can take this long
RAISED_TIMEOUT_MS = 600_000  # the person may have raised an agent's default timeout
_QUICK = ("read", "write")
ASKING_MS = 3_000  # a subagent that was silent for longer before a pause did not cause it

# Entries sort by the end of the call or pause that each wait comes from, as no later change affects it.
Entry = tuple[int, int, int, str, bool]  # then the wait's start, end and call, and whether it is inferred


class Limit(NamedTuple):
    run_ms: int  # the most that a call can have run
    doubt_ms: int  # up to this length it is believed all the same, as starting a command takes time too


class Waits:
    def __init__(self) -> None:
        self.all: list[Wait] = []  # by start; replaced and never changed, as rows share it
        self.ms_by_call: dict[str, int] = {}
        self._entries: list[Entry] = []
        self._waits: list[Wait] = []  # in the order of the entries

    def update(self, entries: Iterable[Entry], since: int, closed_at: int | None) -> int:
        """Replaces the waits that reach to `since`. Returns the start of the first that has changed."""
        limit = FOREVER if closed_at is None else closed_at
        found = (
            (reach, start, min(end, limit), call, inferred) for reach, start, end, call, inferred in entries
        )
        new = sorted(entry for entry in found if entry[2] > entry[1])
        kept = bisect_left(self._entries, (since,))
        old = self._entries[kept:]
        if new == old:
            return FOREVER
        for sign, changed in ((-1, old), (1, new)):
            for _, start_ts, end_ts, call_id, _ in changed:
                ms = 0 if end_ts == FOREVER else sign * (end_ts - start_ts)
                self.ms_by_call[call_id] = self.ms_by_call.get(call_id, 0) + ms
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


def _wait(entry: Entry) -> Wait:
    _, start_ts, end_ts, call_id, inferred = entry
    return Wait(
        start_ts=start_ts,
        end_ts=None if end_ts == FOREVER else end_ts,
        call_id=call_id or None,
        inferred=inferred,
    )


def of_calls(index: RunIndex, since: int, processes: list[ProcessHistory]) -> Iterator[Entry]:
    """A wait is inferred only for a call during which none of `processes` reported one."""
    for call in index.calls_since(since):
        if call.approval and not (call.item.start and call.item.start.asks_person):
            yield from _of_approvals(call.row, call.approval)
        elif span := _recorded(index, call):
            yield call.row.end_ts or FOREVER, *span, call.row.id, False
        elif (span := _inferred(index, call)) and not any(each.was_paused(*span) for each in processes):
            yield call.row.end_ts or FOREVER, *span, call.row.id, True


def _of_approvals(row: Call, last: Approval) -> Iterator[Entry]:
    """Each lasts at most until the next is asked for."""
    reach = until_ts = row.end_ts or FOREVER
    for each in (last, *reversed(last.earlier)):
        start_ts = max(each.ts, row.start_ts)
        yield reach, start_ts, min(each.end_ts or FOREVER, until_ts), row.id, each.ground == "inferred"
        until_ts = min(until_ts, start_ts)


def of_pauses(index: RunIndex, pauses: Iterable[Pause]) -> Iterator[Entry]:
    for end_ts, start_ts in pauses:
        candidates = index.calls_since(start_ts, begun_by=start_ts + CLOCK_SLACK_MS)
        row = awaited_call((each.row for each in candidates), start_ts)
        if row is None:
            yield end_ts, start_ts, end_ts, "", False
        elif not (index.calls[row.id].approval or _recorded(index, index.calls[row.id])):
            yield end_ts, start_ts, min(filter(None, (end_ts, row.exec_ts, row.end_ts))), row.id, False


def of_subagent(index: RunIndex, pauses: Iterable[Pause]) -> Iterator[Entry]:
    """A subagent has no process of its own, so `pauses` are those of the sessions above it."""
    caused = (
        each
        for each in pauses
        if index.last_before(each.start_ts + CLOCK_SLACK_MS) >= each.start_ts - ASKING_MS
    )
    return (entry for entry in of_pauses(index, caused) if entry[3])


def _recorded(index: RunIndex, call: IndexedCall) -> tuple[int, int] | None:
    row, item = call.row, call.item
    if item.start and item.start.asks_person:
        return row.start_ts, row.end_ts or FOREVER
    end_ts = row.end_ts if row.status == "denied" else row.exec_ts
    if not (item.result and item.result.waited) or end_ts is None:
        return None
    # Calls that change things run in turn, so the question came only when those before it were done.
    return index.queued_until(row, end_ts), end_ts


def _inferred(index: RunIndex, call: IndexedCall) -> tuple[int, int] | None:
    """The time that a call with no recorded start cannot have spent running or behind earlier calls."""
    row = call.row
    if row.end_ts is None or row.end_ts - row.start_ts <= QUICK_MS or row.exec_ts:
        return None
    limit = _limit(call)
    if limit is None or _was_held_back(index, row):
        return None
    free_ts = index.queued_until(row, row.end_ts + 1)
    return (free_ts, row.end_ts - limit.run_ms) if row.end_ts - free_ts > limit.doubt_ms else None


def _was_held_back(index: RunIndex, row: Call) -> bool:
    """Some agents write the results of a reply's calls together, when the slowest of them has ended."""
    end_ts = row.end_ts or 0
    for other in index.calls_ended_before(end_ts + CLOCK_SLACK_MS):
        if (other.end_ts or 0) < end_ts - CLOCK_SLACK_MS:
            break
        result = index.calls[other.id].item.result
        is_slow = other.family in ("subagent", "mcp") or (result and (result.duration_ms or 0) > QUICK_MS)
        if is_slow and other.id != row.id and other.start_ts < end_ts - QUICK_MS:
            return True
    return False


def _limit(call: IndexedCall) -> Limit | None:
    start, result = call.item.start, call.item.result
    if start is None or result is None or call.row.family == "subagent":
        return None
    if result.status == "denied":
        return Limit(0, QUICK_MS)
    if call.row.family in _QUICK:
        return Limit(QUICK_MS, QUICK_MS)
    if result.duration_ms is not None:
        return Limit(result.duration_ms, result.duration_ms + QUICK_MS)
    if result.tests_ms is not None and start.command == "pytest" and start.is_alone:
        return Limit(result.tests_ms, result.tests_ms + PYTEST_START_MS)
    if start.is_quick:
        return Limit(QUICK_MS, LARGE_REPOSITORY_MS)
    if start.timeout_ms:
        return Limit(start.timeout_ms, start.timeout_ms + QUICK_MS)
    return Limit(start.default_timeout_ms, RAISED_TIMEOUT_MS + QUICK_MS) if start.default_timeout_ms else None


def queued_ms(index: RunIndex, call: IndexedCall, waited_ms: Mapping[str, int]) -> int:
    """How long a finished call was behind earlier calls. `waited_ms` is by call."""
    row, result = call.row, call.item.result
    if row.end_ts is None or result is None:
        return 0
    waiting_ms = waited_ms.get(row.id, 0)
    if row.exec_ts:
        return max(0, row.exec_ts - row.start_ts - waiting_ms)
    ahead = index.last_ahead_of(row, row.end_ts + 1)
    if ahead is None or ahead.end_ts is None:
        return 0
    # Other tools than these run several at once, but an approval holds them up too.
    runs_in_turn = row.family == "shell" or row.family in _QUICK or result.duration_ms is not None
    was_held_up = (
        waited_ms.get(ahead.id) and row.end_ts - ahead.end_ts < QUICK_MS and row.family != "subagent"
    )
    behind_ms = ahead.end_ts - row.start_ts if runs_in_turn or was_held_up else 0
    return max(0, min(behind_ms, row.end_ts - row.start_ts - waiting_ms - (result.duration_ms or 0)))


def was_surely_queued(call: Call) -> bool:
    """Whether it cannot have run beside earlier calls: its start is recorded, or its tool is quick."""
    return call.queued_ms > QUICK_MS and (call.exec_ts is not None or call.family in _QUICK)
