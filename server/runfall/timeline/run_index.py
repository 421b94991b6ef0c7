"""A run's visible items in sorted lists, so that deriving its row never has to pass over all of them.

Each change lowers `changed_since`. Waits and time are worked out again from there, which for an append is
the last few moments.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter, itemgetter
from typing import NamedTuple

from msgspec import Struct

from runfall.events import Outcome
from runfall.model import Call
from runfall.timeline.items import Approval, CallItem, Text, Turn, TurnEnd
from runfall.timeline.sorted_list import FOREVER, first_from, remove, tail, toggle
from runfall.timeline.streaks import Streaks

SAME_REPLY_MS = 10_000  # the calls of one reply are streamed within this time of each other

_timing = attrgetter("exec_ts", "end_ts", "status", "family", "background")  # the rest follows from its item


class End(NamedTuple):
    place: int
    ts: int
    certain: bool
    status: Outcome
    error: str


class IndexedCall(Struct, frozen=True, gc=False):
    row: Call
    item: CallItem
    approval: Approval | None


class RunIndex:
    def __init__(self) -> None:
        self.changed_since = 0
        self.calls: dict[str, IndexedCall] = {}
        self.unanswered: dict[str, None] = {}  # calls with no result, as an ordered set
        self.streaks = Streaks()
        self.prompts = 0

        # "Work" is what the end of a turn must follow: the turn's start, a reply or a call.
        self.work: list[tuple[int, int]] = []  # place, time
        self.starts: list[int] = []  # the times of that work
        self.moments: list[int] = []  # those, and the times of results and of what the person typed
        self.reply_times: list[int] = []
        self.input_places: list[int] = []  # of results and of what the person typed
        self.turns: list[tuple[int, bool, str]] = []
        self.turn_times: list[int] = []
        self.ends: list[End] = []
        self.certain_ends: list[tuple[int, int]] = []  # place, time
        self.end_times: list[int] = []
        self.compaction_times: list[int] = []
        self._by_end: list[tuple[int, str]] = []
        self._longest_ms = 0
        self._subagents: list[tuple[int, str]] = []  # calls whose subagent is in the background, by its end

    @property
    def last_certain_end(self) -> tuple[int, int]:
        """Its place and time."""
        return self.certain_ends[-1] if self.certain_ends else (-1, -1)

    def invalidate(self, ts: int) -> None:
        if ts < self.changed_since:
            self.changed_since = ts

    def toggle_turn(self, turn: Turn, present: bool) -> None:
        toggle(self.turns, (turn.place, turn.prompted, turn.id), present)
        toggle(self.turn_times, turn.ts, present)
        self.invalidate(turn.ts)
        if turn.place >= 0 and not turn.prompted:  # a prompt counts through its text, which a fork may hide
            self._toggle_work(turn.place, turn.ts, present)

    def toggle_text(self, text: Text, present: bool) -> None:
        if text.turn_id:
            self.prompts += 1 if present else -1
            self._toggle_work(text.place, text.ts, present)
        elif text.role in ("assistant", "thinking"):
            toggle(self.reply_times, text.ts, present)
            self._toggle_work(text.place, text.ts, present)
        elif text.role == "user":
            toggle(self.moments, text.ts, present)
            toggle(self.input_places, text.place, present)
            self.invalidate(text.ts)
        elif text.notice == "compaction":
            toggle(self.compaction_times, text.ts, present)

    def toggle_end(self, end: TurnEnd, present: bool) -> None:
        toggle(self.ends, End(end.place, end.ts, end.certain, end.status, end.error or ""), present)
        toggle(self.end_times, end.ts, present)
        if end.certain:
            toggle(self.certain_ends, (end.place, end.ts), present)
        self.invalidate(end.ts)

    def put_call(self, row: Call, item: CallItem, approval: Approval | None) -> None:
        old = self.calls.get(row.id)
        self.calls[row.id] = new = IndexedCall(row, item, approval)
        if old is None:
            self._toggle_call(new, True)
        elif old.item is not item or old.approval is not approval or _timing(old.row) != _timing(row):
            self._toggle_call(old, False)
            self._toggle_call(new, True)

    def drop_call(self, call_id: str) -> None:
        if old := self.calls.pop(call_id, None):
            self._toggle_call(old, False)

    def open_calls(self) -> list[Call]:
        rows = (self.calls[call_id].row for call_id in self.unanswered)
        return [row for row in rows if row.status == "open"]

    def calls_since(self, ts: int, begun_by: int = FOREVER) -> list[IndexedCall]:
        """The calls that had no result before `ts`, without most that began after `begun_by`."""
        first = bisect_left(self._by_end, (ts,))
        last = bisect_left(self._by_end, (begun_by + self._longest_ms + 1,))
        call_ids = chain(map(itemgetter(1), self._by_end[first:last]), self.unanswered)
        return list(map(self.calls.__getitem__, call_ids))

    def calls_ended_before(self, ts: int) -> Iterator[Call]:
        """Latest first."""
        for index in reversed(range(bisect_left(self._by_end, (ts,)))):
            yield self.calls[self._by_end[index][1]].row

    def queued_until(self, call: Call, ts: int) -> int:
        """When the earlier calls that `call` overlapped had ended, as far as they had before `ts`."""
        ahead = self.last_ahead_of(call, ts)
        return (ahead and ahead.end_ts) or call.start_ts

    def last_ahead_of(self, call: Call, ts: int) -> Call | None:
        """Of the earlier calls that `call` overlapped, the one that ended last before `ts`."""
        position = bisect_left(self._by_end, (ts,))
        while position and self._by_end[position - 1][0] > call.start_ts:
            position -= 1
            other = self.calls[self._by_end[position][1]].row
            if other.index < call.index and other.id != call.parent_call_id:
                return other
        return None

    def went_on_after(self, ts: int) -> int:
        """When the model next spoke or called in a later reply than the one that it was giving at `ts`."""
        next_result = bisect_left(self._by_end, (ts + 1,))
        reply_over = ts + SAME_REPLY_MS
        if next_result < len(self._by_end):
            reply_over = min(reply_over, self._by_end[next_result][0])
        return min(first_from(self.starts, reply_over), first_from(self.reply_times, ts + 1))

    def subagents_since(self, ts: int) -> list[Call]:
        """The calls whose subagent worked in the background at `ts` or later."""
        return [self.calls[call_id].row for _, call_id in tail(self._subagents, ts)]

    def has_subagents(self) -> bool:
        return bool(self._subagents)

    def has_open_subagent(self) -> bool:
        return bool(self._subagents) and self._subagents[-1][0] == FOREVER

    def last_subagent_end(self) -> int:
        ended = bisect_left(self._subagents, (FOREVER,))
        return self._subagents[ended - 1][0] if ended else 0

    def last_before(self, ts: int) -> int:
        """The time of the last thing that happened before `ts`, or 0."""
        earlier = ((times, bisect_left(times, ts)) for times in (self.moments, self.end_times))
        return max(times[count - 1] if count else 0 for times, count in earlier)

    def _toggle_work(self, place: int, ts: int, present: bool) -> None:
        change = insort if present else remove
        change(self.work, (place, ts))
        change(self.starts, ts)
        change(self.moments, ts)
        if ts < self.changed_since:
            self.changed_since = ts

    def _toggle_call(self, call: IndexedCall, present: bool) -> None:
        row, item = call.row, call.item
        self._toggle_work(row.index, row.start_ts, present)
        if row.exec_ts:
            toggle(self.moments, row.exec_ts, present)
        if row.end_ts is None or item.result is None:
            if present:
                self.unanswered[row.id] = None
            else:
                del self.unanswered[row.id]
            return
        change = insort if present else remove
        change(self.moments, row.end_ts)
        change(self.input_places, item.result.place)
        change(self._by_end, (row.end_ts, row.id))
        if row.end_ts - row.start_ts > self._longest_ms:
            self._longest_ms = row.end_ts - row.start_ts
        if row.background and row.family == "subagent":
            toggle(self._subagents, (row.background.end_ts or FOREVER, row.id), present)
        if item.start:
            self.streaks.toggle(row, item.start.signature, present)
