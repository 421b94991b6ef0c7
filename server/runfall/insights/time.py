"""Adds up the time of top-level runs. A subagent's time is already part of its parent's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime, tzinfo
from typing import NamedTuple

from msgspec import Struct

from runfall.insights.scope import IDLE_LIMIT_MS, Scope
from runfall.model import Run, TimeSpent
from runfall.timeline.time_spent import add_up, counted_once

_LAST_SECOND = 253_402_000_000  # shortly before the year 10,000, which no date can hold


class Day(Struct, kw_only=True):
    """The runs that began on one day."""

    date: str  # like "2026-03-29"
    run_count: int
    time: TimeSpent


class TimedRun(NamedTuple):
    run: Run
    time: TimeSpent
    idle_ms: int  # how long the finished agent had waited for this run's prompt


def of_runs(scope: Scope) -> Iterator[TimedRun]:
    for top, *_ in scope.trees:
        runs, busy_until = scope.recent_runs[top.id], 0
        for run, time in zip(runs, counted_once(runs), strict=True):
            gap_ms = run.start_ts - busy_until
            was_idle = run.trigger == "prompt" and run.by_person and 0 < gap_ms < IDLE_LIMIT_MS
            if run.start_ts >= scope.since:
                yield TimedRun(run, time, gap_ms if was_idle else 0)
            busy_until = max(busy_until, run.end_ts)


def by_day(runs: Iterable[TimedRun], zone: tzinfo | None) -> list[Day]:
    days: dict[date, list[TimeSpent]] = defaultdict(list)
    for run, time, _ in runs:
        days[datetime.fromtimestamp(min(run.start_ts // 1000, _LAST_SECOND), zone).date()].append(time)
    return [
        Day(date=day.isoformat(), run_count=len(times), time=add_up(times))
        for day, times in sorted(days.items())
    ]
