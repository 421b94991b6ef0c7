"""/metrics, for Prometheus."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from starlette.responses import Response

from runfall.api.backend import Backend
from runfall.api.endpoint import Endpoint
from runfall.api.tally import Tally
from runfall.feed import Feed
from runfall.ingest.ingester import Ingester
from runfall.store import queries

if TYPE_CHECKING:
    from prometheus_client import Metric

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def metrics_endpoint(feed: Feed, tally: Tally) -> Endpoint:
    async def get_metrics(backend: Backend) -> Response:
        """Metrics in Prometheus's text format."""
        return await backend.answer(lambda db: _Scrape(db, backend.ingester, feed, tally).response())

    return Endpoint("/metrics", get_metrics, "text/plain")


@dataclass(frozen=True, slots=True)
class _Scrape:
    """A collector that lives for one request, so that only those who scrape pay for the import."""

    db: sqlite3.Connection
    ingester: Ingester
    feed: Feed
    tally: Tally

    def response(self) -> Response:
        from prometheus_client import generate_latest

        return Response(generate_latest(self), media_type=MEDIA_TYPE)

    def collect(self) -> Iterator["Metric"]:
        yield from self._levels()
        yield from self._counts()

    def _levels(self) -> Iterator["Metric"]:
        status = self.ingester.status()
        open_calls, sessions = queries.count_open_calls(self.db), queries.count_sessions(self.db)
        skipped = [(source.name, source.skipped) for source in status.sources]
        states = [(source.name, source.state, 1) for source in status.sources]
        yield _gauge("open_calls", "Calls that are open now.", ["agent", "family"], open_calls)
        yield _gauge("sessions", "Sessions in the store.", ["agent", "state"], sessions)
        yield _gauge("skipped_records", "Records that could not be read.", ["source"], skipped)
        yield _gauge("source_state", "1 for the state that a source is in.", ["source", "state"], states)
        yield _gauge("indexing", "1 while history is being read.", [], [(int(status.indexing),)])
        yield _gauge("subscribers", "Open WebSockets.", [], [(self.feed.subscribers,)])

    def _counts(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

        counts, by_tool = self.tally.counts(), ["agent", "family"]
        calls = CounterMetricFamily("runfall_calls", "Calls that ended.", labels=[*by_tool, "status"])
        for outcome, count in counts.calls.items():
            calls.add_metric(outcome, count)
        failures = CounterMetricFamily("runfall_call_failures", "Calls that failed.", labels=by_tool)
        for tool in {outcome[:2] for outcome in counts.calls}:
            failures.add_metric(tool, counts.calls[(*tool, "error")])
        durations = HistogramMetricFamily("runfall_call_duration_seconds", "Calls' lengths.", labels=by_tool)
        for tool, histogram in counts.durations.items():
            durations.add_metric(tool, histogram.buckets(), histogram.total)
        lag = HistogramMetricFamily("runfall_ingest_lag_seconds", "From a call's end to its commit.")
        lag.add_metric([], counts.lag.buckets(), counts.lag.total)
        yield from (calls, failures, durations, lag)


def _gauge(name: str, help: str, labels: list[str], samples: Iterable[Sequence[str | int]]) -> "Metric":
    """Each sample is its labels' values and then its number."""
    from prometheus_client.core import GaugeMetricFamily

    gauge = GaugeMetricFamily(f"runfall_{name}", help, labels=labels)
    for *values, number in samples:
        gauge.add_metric([str(value) for value in values], float(number))
    return gauge
