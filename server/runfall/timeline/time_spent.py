"""Where a run's time went. Every moment goes to the strongest claim on it, so the parts sum to the span."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from operator import itemgetter
from typing import Literal

from runfall.model import Call, Family, TimeSpent, Wait
from runfall.timeline.sorted_list import FOREVER

Span = tuple[int, int]
Label = Family | Literal["waiting"]
Segment = tuple[int, int, Label]
Claim = tuple[int, int, int, int, int, Label]  # three ranks, of which the lowest wins, then a segment

_WAITING, _UNANSWERED, _ANSWERED, _DELEGATED = range(4)
_start_of = itemgetter(3)


def claims(
    waits: Iterable[Wait],
    calls: Iterable[Call],
    delegated: Iterable[Span],
    went_on_after: Callable[[int], int],
) -> list[Claim]:
    """`delegated` are the stretches in which only a background subagent worked.

    A call that will never get a result claims no time after the model went on.
    """
    found: list[Claim] = [(_WAITING, 0, 0, w.start_ts, w.end_ts or FOREVER, "waiting") for w in waits]
    for call in calls:
        if call.end_ts is None:
            until = FOREVER if call.status == "open" else went_on_after(call.start_ts)
            found.append((_UNANSWERED, call.start_ts, call.index, call.start_ts, until, call.family))
        else:
            found.append((_ANSWERED, -call.end_ts, call.index, call.start_ts, call.end_ts, call.family))
    found += [(_DELEGATED, 0, 0, start, end, "subagent") for start, end in delegated]
    return found


class TimeSplit:
    """A run's span as segments that do not overlap. What no segment covers is the model's."""

    def __init__(self) -> None:
        self.span: Span = (0, 0)
        self._segments: list[Segment] = []
        self._totals: Counter[Label] = Counter()

    def update(self, span: Span, since: int, claims_since: list[Claim]) -> TimeSpent:
        """Split the time from `since` anew, given all claims that reach past it."""
        self.span = start_ts, end_ts = span
        self._cut(since)
        for segment in _award(claims_since, max(since, start_ts), end_ts):
            self._segments.append(segment)
            self._totals[segment[2]] += segment[1] - segment[0]
        return TimeSpent(
            model_ms=end_ts - start_ts - self._totals.total(),
            waiting_ms=self._totals["waiting"],
            tools_ms={label: ms for label, ms in sorted(self._totals.items()) if ms and label != "waiting"},
        )

    def _cut(self, ts: int) -> None:
        while self._segments and self._segments[-1][1] > ts:
            start, end, label = self._segments.pop()
            self._totals[label] -= end - max(start, ts)
            if start < ts:
                self._segments.append((start, ts, label))


def _award(claims: list[Claim], now: int, end_ts: int) -> Iterator[Segment]:
    """Goes from one claim's start to the next, and gives the time between to the best that has begun."""
    begun: list[Claim] = []
    for claim in [*sorted(claims, key=_start_of), None]:
        stop = claim[3] if claim and claim[3] < end_ts else end_ts
        while begun and now < stop:
            _, _, _, _, until, label = begun[0]
            if until <= stop:
                heappop(begun)
            else:
                until = stop
            if until > now:
                yield now, until, label
                now = until
        if stop > now:
            now = stop
        if claim:
            heappush(begun, claim)
