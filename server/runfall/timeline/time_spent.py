"""Where a run's time went. Every moment goes to the strongest claim on it, so the parts sum to the span."""

from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from runfall.model import Call, Family, TimeSpent, Wait

Span = tuple[int, int]


class Claim(Struct, frozen=True, order=True, gc=False):
    rank: tuple[int, int, int]  # the lowest wins
    start_ts: int
    end_ts: int
    label: Family | Literal["waiting"]


def split(span: Span, waits: Iterable[Wait], calls: Sequence[Call], rests: Sequence[Span]) -> TimeSpent:
    """`rests` are the stretches in which the session's own turn was over."""
    start_ts, end_ts = span
    claims = [Claim((0, 0, 0), wait.start_ts, wait.end_ts or end_ts, "waiting") for wait in waits]
    for call in calls:
        if call.end_ts is None:
            claims.append(Claim((1, call.start_ts, call.index), call.start_ts, end_ts, call.family))
        else:
            claims.append(Claim((2, -call.end_ts, call.index), call.start_ts, call.end_ts, call.family))
        if call.background and call.family == "subagent":
            until = call.background.end_ts or end_ts
            claims += [Claim((3, 0, 0), max(a, call.start_ts), min(b, until), "subagent") for a, b in rests]

    totals = _award(claims, span)
    return TimeSpent(
        model_ms=end_ts - start_ts - sum(totals.values()),
        waiting_ms=totals.get("waiting", 0),
        tools_ms={label: ms for label, ms in sorted(totals.items()) if label != "waiting"},
    )


def _award(claims: list[Claim], span: Span) -> dict[Family | Literal["waiting"], int]:
    now, end_ts = span
    upcoming = sorted(claims, key=attrgetter("start_ts"), reverse=True)
    current: list[Claim] = []
    totals: dict[Family | Literal["waiting"], int] = {}
    while now < end_ts:
        while upcoming and upcoming[-1].start_ts <= now:
            heappush(current, upcoming.pop())
        while current and current[0].end_ts <= now:
            heappop(current)
        until = min(end_ts, upcoming[-1].start_ts) if upcoming else end_ts
        if current:
            until = min(until, current[0].end_ts)
            totals[current[0].label] = totals.get(current[0].label, 0) + until - now
        now = until
    return totals
