"""Where a run's time went. Every moment goes to the strongest claim on it, so the parts sum to the span."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from operator import attrgetter, itemgetter
from typing import Literal

from msgspec.structs import replace

from runfall.model import Call, Family, Interval, Run, Share, TimeSpent, Wait
from runfall.timeline.sorted_list import FOREVER
from runfall.timeline.waits import was_surely_queued

Span = tuple[int, int]
Label = Family | Literal["waiting", "delegated"]
Segment = tuple[int, int, Label]
Claim = tuple[int, int, int, int, int, Label]  # three ranks, of which the lowest wins, then a segment

_WAITING, _UNANSWERED, _ANSWERED, _QUEUED, _DROPPED, _DELEGATED = range(6)
_start_of = itemgetter(3)


def claims(waits: Iterable[Wait], calls: Iterable[Call], delegated: Iterable[Span]) -> list[Claim]:
    """`delegated` are the stretches in which only a background subagent worked."""
    found: list[Claim] = [(_WAITING, 0, 0, w.start_ts, w.end_ts or FOREVER, "waiting") for w in waits]
    for call in calls:
        if call.end_ts is None:
            rank, until = (_DROPPED, call.dropped_ts) if call.dropped_ts else (_UNANSWERED, FOREVER)
            found.append((rank, call.start_ts, call.index, call.start_ts, until, call.family))
        else:
            running_ts = call.start_ts
            if was_surely_queued(call):
                running_ts += call.queued_ms
                found.append((_QUEUED, -call.end_ts, call.index, call.start_ts, running_ts, call.family))
            found.append((_ANSWERED, -call.end_ts, call.index, running_ts, call.end_ts, call.family))
    found += [(_DELEGATED, 0, 0, start, end, "delegated") for start, end in delegated]
    return found


def share_at(claims: list[Claim], ts: int) -> Share:
    """Where the moment `ts` goes."""
    for _, _, label in _award(claims, ts, ts + 1):
        return "subagent" if label == "delegated" else label
    return "model"


def add_up(times: Iterable[TimeSpent]) -> TimeSpent:
    total, tools_ms = TimeSpent(), Counter[Family]()
    for time in times:
        total.model_ms += time.model_ms
        total.waiting_ms += time.waiting_ms
        for family, ms in time.tools_ms.items():  # several times quicker than `update`
            tools_ms[family] += ms
    total.tools_ms = {family: ms for family, ms in sorted(tools_ms.items()) if ms}
    return total


def until(run: Run, now: int) -> Run:
    """An open run with the time since its last activity added."""
    if run.ongoing is None or now <= run.end_ts:
        return run
    tail_ms, delegated = now - run.end_ts, run.delegated
    match run.ongoing:
        case "model":
            tail = TimeSpent(model_ms=tail_ms)
        case "waiting":
            tail = TimeSpent(waiting_ms=tail_ms)
        case family:
            tail = TimeSpent(tools_ms={family: tail_ms})
    if run.ongoing == "subagent":
        delegated = [*delegated, Interval(run.end_ts, now)]
    return replace(run, end_ts=now, time=add_up((run.time, tail)), delegated=delegated)


def counted_once(runs: Sequence[Run]) -> Iterator[TimeSpent]:
    """The time of each of a session's runs, oldest first.

    A background subagent keeps its run open while later runs go on. Those moments go to the later runs.
    """
    for position, run in enumerate(runs):
        if not run.delegated:
            yield run.time
            continue
        later = union((each.start_ts, each.end_ts) for each in runs[position + 1 :])
        shared_ms = sum(
            max(0, min(end, part.end_ts) - max(start, part.start_ts))
            for part in run.delegated
            for start, end in later
        )
        yield add_up((run.time, TimeSpent(tools_ms={"subagent": -shared_ms})))


def union(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


class TimeSplit:
    """A run's span as segments that do not overlap. What no segment covers is the model's."""

    def __init__(self) -> None:
        self.span: Span = (0, 0)
        self._segments: list[Segment] = []
        self._totals: defaultdict[Label, int] = defaultdict(int)
        self.delegated: list[Interval] = []

    def update(self, span: Span, since: int, claims_since: list[Claim]) -> TimeSpent:
        """Split the time from `since` anew, given all claims that reach past it."""
        self.span = start_ts, end_ts = span
        self._cut(since)
        for start, end, label in _award(claims_since, max(since, start_ts), end_ts):
            self._segments.append((start, end, label))
            self._totals[label] += end - start
            if label == "delegated":
                goes_on = self.delegated and self.delegated[-1].end_ts == start
                self.delegated.append(Interval(self.delegated.pop().start_ts if goes_on else start, end))
        tools_ms: defaultdict[Family, int] = defaultdict(int)
        for label, ms in self._totals.items():
            if ms and label != "waiting":
                tools_ms["subagent" if label == "delegated" else label] += ms
        return TimeSpent(
            model_ms=end_ts - start_ts - sum(self._totals.values()),
            waiting_ms=self._totals["waiting"],
            tools_ms=dict(sorted(tools_ms.items())),
        )

    def _cut(self, ts: int) -> None:
        # This makes a new list, as the run's last row shares the old one.
        self.delegated = self.delegated[: bisect_left(self.delegated, ts, key=attrgetter("start_ts"))]
        if self.delegated and self.delegated[-1].end_ts > ts:
            self.delegated[-1] = Interval(self.delegated[-1].start_ts, ts)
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


def inferred_ms(run: Run) -> int:
    """The time that only inferred waits cover."""
    if not run.waits:
        return 0
    return _covered_ms(run, run.waits) - _covered_ms(run, (wait for wait in run.waits if not wait.inferred))


def _covered_ms(run: Run, waits: Iterable[Wait]) -> int:
    spans = ((max(wait.start_ts, run.start_ts), min(wait.end_ts or run.end_ts, run.end_ts)) for wait in waits)
    return sum(end - start for start, end in union(span for span in spans if span[0] < span[1]))
