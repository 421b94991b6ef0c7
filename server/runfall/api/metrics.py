"""/metrics, for Prometheus.

Importing prometheus_client takes time and memory, so it is loaded by the first scrape, or after many calls.
"""

import sqlite3
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct
from starlette.responses import Response

from runfall.api.backend import Backend
from runfall.api.endpoint import Endpoint
from runfall.clock import wall_clock
from runfall.feed import Feed
from runfall.ingest.committer import Commit
from runfall.ingest.ingester import Ingester
from runfall.model import Call
from runfall.store import queries

if TYPE_CHECKING:
    from prometheus_client import Metric

MAX_UNCOUNTED = 256
MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
DURATION_BOUNDS = (0.01, 0.05, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0)
LAG_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 60.0)


class Metrics:
    """Counts the calls that end while runfall watches. The ingester adds, and any thread may collect."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loaded: _CallMetrics | None = None
        self._uncounted: deque[tuple[str, Call, int]] = deque()  # each with its agent and its commit's time

    def add(self, commit: Commit) -> None:
        """Counts many calls at once, so that most commits pay nothing for it."""
        self._uncounted.extend((agent, call, wall_clock()) for agent, call in commit.ended)
        if len(self._uncounted) >= MAX_UNCOUNTED:
            self._count()

    def collect(self) -> Iterable["Metric"]:
        return self._count().registry.collect()

    def _count(self) -> "_CallMetrics":
        with self._lock:
            self._loaded = self._loaded or _CallMetrics()
            while self._uncounted:
                self._loaded.add(*self._uncounted.popleft())
            return self._loaded


class _CallMetrics:
    def __init__(self) -> None:
        from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics

        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        counter = partial(Counter, namespace="runfall", registry=self.registry)
        histogram = partial(Histogram, namespace="runfall", unit="seconds", registry=self.registry)
        by_tool = ["agent", "family"]
        self._calls = counter("calls", "Calls that ended.", [*by_tool, "status"])
        self._failures = counter("call_failures", "Calls that failed.", by_tool)
        self._durations = histogram("call_duration", "Calls' lengths.", by_tool, buckets=DURATION_BOUNDS)
        self._lag = histogram("ingest_lag", "From a call's end to its commit.", buckets=LAG_BOUNDS)

    def add(self, agent: str, call: Call, committed_ts: int) -> None:
        work = call.background if call.background and call.family != "subagent" else call
        self._calls.labels(agent, call.family, work.status).inc()
        self._failures.labels(agent, call.family).inc(int(work.status == "error"))
        if work.end_ts is not None:
            self._durations.labels(agent, call.family).observe(max(0, work.end_ts - call.start_ts) / 1000)
            self._lag.observe(max(0, committed_ts - work.end_ts) / 1000)


def metrics_endpoint(feed: Feed, metrics: Metrics) -> Endpoint:
    async def get_metrics(backend: Backend) -> Response:
        """Metrics in Prometheus's text format."""
        return await backend.answer(lambda db: _Scrape(db, backend.ingester, feed, metrics).response())

    return Endpoint("/metrics", get_metrics, "text/plain")


class _Scrape(Struct, frozen=True):
    """A Prometheus collector for one request. It reads the gauges afresh."""

    db: sqlite3.Connection
    ingester: Ingester
    feed: Feed
    metrics: Metrics

    def response(self) -> Response:
        from prometheus_client import generate_latest

        return Response(generate_latest(self), media_type=MEDIA_TYPE)

    def collect(self) -> Iterator["Metric"]:
        status = self.ingester.status()
        open_calls, sessions = queries.count_open_calls(self.db), queries.count_sessions(self.db)
        # Outputs of one kind share a name, and Prometheus refuses a series that appears twice.
        skipped: dict[str, int] = {}
        for source in status.sources:
            skipped[source.name] = skipped.get(source.name, 0) + source.skipped
        states = dict.fromkeys((source.name, source.state, 1) for source in status.sources)
        yield _gauge("open_calls", "Calls that are open now.", ["agent", "family"], open_calls)
        yield _gauge("sessions", "Sessions in the store.", ["agent", "state"], sessions)
        yield _gauge("skipped_records", "Records that could not be read.", ["source"], skipped.items())
        yield _gauge("source_state", "1 for the state that a source is in.", ["source", "state"], states)
        yield _gauge("indexing", "1 while history is being read.", [], [(int(status.indexing),)])
        yield _gauge("subscribers", "Open WebSockets.", [], [(self.feed.subscribers,)])
        yield from self.metrics.collect()


def _gauge(name: str, help: str, labels: list[str], samples: Iterable[Sequence[str | int]]) -> "Metric":
    """Each sample is its labels' values and then its number."""
    from prometheus_client.core import GaugeMetricFamily

    gauge = GaugeMetricFamily(f"runfall_{name}", help, labels=labels)
    for *values, number in samples:
        gauge.add_metric([str(value) for value in values], float(number))
    return gauge
