from prometheus_client.parser import text_string_to_metric_families

from runfall.clock import wall_clock
from runfall.source import SourceStatus
from tests.support.served import Actor


def scrape(served):
    """Each sample by its short name and its labels' values."""
    families = text_string_to_metric_families(served.request("/metrics").text)
    return {
        (sample.name.removeprefix("runfall_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_calls_are_counted_once_by_agent_and_family(served):
    session = Actor(served.pipeline, "child", at=wall_clock(), agent="a")
    session.prompt()
    session.result(session.call(), after=2000)
    session.result(session.call(), status="error", after=250)
    session.call("README", "read")
    parent = Actor(served.pipeline, "parent", agent="a")
    parent.prompt()
    parent.adopt(session)  # which sends the child's rows again
    with served.subscribe() as subscriber:
        subscriber.receive()
        samples = scrape(served)
    assert samples["calls_total", "a", "shell", "ok"] == samples["call_failures_total", "a", "shell"] == 1
    assert samples["call_duration_seconds_sum", "a", "shell"] == 2.25
    assert samples["call_duration_seconds_bucket", "a", "shell", "0.5"] == 1
    assert samples["call_duration_seconds_count", "a", "shell"] == samples["ingest_lag_seconds_count",] == 2
    assert samples["open_calls", "a", "read"] == 1
    assert samples["subscribers",] == 1
    assert not any(name.endswith("_created") for name, *_ in samples)
    assert samples["skipped_records", "told"] == 0


def test_calls_are_counted_whole_however_many_end_between_two_scrapes(served, monkeypatch):
    monkeypatch.setattr("runfall.api.metrics.MAX_UNCOUNTED", 2)
    session = Actor(served.pipeline, "main", agent="a")
    session.prompt()
    for _ in range(5):
        session.result(session.call())
    assert scrape(served)["calls_total", "a", "shell", "ok"] == 5


def test_history_moves_no_counter(served):
    with Actor(served.pipeline, "old", at=wall_clock() - 86_400_000, agent="a") as old:
        old.run("make", "test")
    samples = scrape(served)
    assert samples["sessions", "a", "idle"] == 1
    assert not any(value for (name, *_), value in samples.items() if name.endswith(("_total", "_count")))


def test_two_outputs_of_one_name_are_one_series(served):
    failing = SourceStatus(name="notify", location="json://…", state="error", skipped=2)
    served.pipeline.ingester.on_status(lambda: [failing, failing])
    served.pipeline.drain()
    assert [line for line in served.request("/metrics").text.splitlines() if "notify" in line] == [
        'runfall_skipped_records{source="notify"} 4.0',
        'runfall_source_state{source="notify",state="error"} 1.0',
    ]
