"""Counts the news as it is committed. It is plain, so that Prometheus's library loads only for a scrape."""

import bisect
import copy
import itertools
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from runfall.clock import wall_clock
from runfall.ingest.committer import Commit

DURATION_BOUNDS = (0.01, 0.05, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0)
LAG_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 60.0)


class Histogram:
    def __init__(self, bounds: Sequence[float]) -> None:
        self.total = 0.0
        self._bounds = bounds
        self._counts = [0] * (len(bounds) + 1)

    def observe(self, ms: int) -> None:
        seconds = max(0, ms) / 1000
        self.total += seconds
        self._counts[bisect.bisect_left(self._bounds, seconds)] += 1

    def buckets(self) -> list[tuple[str, float]]:
        return list(zip([*map(str, self._bounds), "+Inf"], itertools.accumulate(self._counts), strict=True))


@dataclass
class Counts:
    calls: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # by agent, family and status
    durations: dict[tuple[str, str], Histogram] = field(default_factory=dict)  # by agent and family
    lag: Histogram = field(default_factory=lambda: Histogram(LAG_BOUNDS))


class Tally:
    def __init__(self) -> None:
        self._counts = Counts()
        self._lock = threading.Lock()

    def add(self, commit: Commit) -> None:
        with self._lock:
            for agent, call in commit.ended:
                self._counts.calls[agent, call.family, call.status] += 1
                if call.end_ts is not None:
                    lengths = self._counts.durations.setdefault(
                        (agent, call.family), Histogram(DURATION_BOUNDS)
                    )
                    lengths.observe(call.end_ts - call.start_ts)
                    self._counts.lag.observe(wall_clock() - call.end_ts)

    def counts(self) -> Counts:
        with self._lock:
            return copy.deepcopy(self._counts)
