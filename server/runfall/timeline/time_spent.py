"""Where a run's time went. Every moment goes to the strongest claim on it, so the parts sum to the span."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from operator import itemgetter
from typing import Literal

from runfall.model import Call, Family, TimeSpent, Wait

Span = tuple[int, int]
Label = Family | Literal["waiting"]

# Three ranks, of which the lowest wins, then start, end and label. A long run makes thousands at each append.
Claim = tuple[int, int, int, int, int, Label]
_WAITING, _OPEN, _FINISHED, _RESTING = range(4)
_start_of = itemgetter(3)


def split(span: Span, waits: Iterable[Wait], calls: Sequence[Call], rests: Sequence[Span]) -> TimeSpent:
    """`rests` are the stretches in which the session's own turn was over."""
    start_ts, end_ts = span
    claims: list[Claim] = [
        (_WAITING, 0, 0, each.start_ts, each.end_ts or end_ts, "waiting") for each in waits
    ]
    for call in calls:
        if call.end_ts is None:
            claims.append((_OPEN, call.start_ts, call.index, call.start_ts, end_ts, call.family))
        else:
            claims.append((_FINISHED, -call.end_ts, call.index, call.start_ts, call.end_ts, call.family))
        if call.background and call.family == "subagent":
            until = call.background.end_ts or end_ts
            claims += [(_RESTING, 0, 0, max(a, call.start_ts), min(b, until), "subagent") for a, b in rests]

    totals = _award(claims, span)
    return TimeSpent(
        model_ms=end_ts - start_ts - sum(totals.values()),
        waiting_ms=totals.get("waiting", 0),
        tools_ms={label: ms for label, ms in sorted(totals.items()) if label != "waiting"},
    )


def _award(claims: list[Claim], span: Span) -> dict[Label, int]:
    """Goes from one claim's start to the next, and gives the time between to those that have begun."""
    now, end_ts = span
    claims.sort(key=_start_of)
    begun: list[Claim] = []
    totals: dict[Label, int] = defaultdict(int)
    for claim in [*claims, None]:
        stop = claim[3] if claim and claim[3] < end_ts else end_ts
        while begun and now < stop:
            _, _, _, _, until, label = begun[0]
            if until <= stop:
                heappop(begun)
            else:
                until = stop
            if until > now:
                totals[label] += until - now
                now = until
        if stop > now:
            now = stop
        if claim:
            heappush(begun, claim)
    return totals
