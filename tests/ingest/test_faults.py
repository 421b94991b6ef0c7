import signal
import sqlite3
import time

import pytest

from runfall.cli.scratch import read_once
from runfall.ingest import ingester
from runfall.settings import Settings
from runfall.source import LIVE, READER_VERSION, Batch
from runfall.timeline import itemize
from tests.support.pipeline import AGENT, Pipeline, Told
from tests.support.story import START, Story, at, calls, named

main = Story()


def wait_for(condition):
    give_up = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.01)


def test_rows_and_checkpoints_commit_together_and_a_full_disk_loses_nothing(pipeline):
    db = pipeline.drain().store._db
    db.execute(f"PRAGMA max_page_count = {db.execute('PRAGMA page_count').fetchone()[0]}")
    acknowledged = []
    batch = {"checkpoints": {"file": b"end"}, "committed": lambda: acknowledged.append(True)}
    with pytest.raises(sqlite3.OperationalError, match="full"):
        pipeline.tell(main.prompt(0, "x" * 50_000), main.call(1, "a"), **batch)
    assert (pipeline.export(), pipeline.store.checkpoints.load("told", READER_VERSION), acknowledged) == (
        [],
        ({}, set()),
        [],
    )

    pipeline.ingester.start()
    wait_for(lambda: any("Make room" in (each.fix or "") for each in pipeline.status()))
    db.execute("PRAGMA max_page_count = 1000000")
    wait_for(lambda: not pipeline.status())
    assert (list(calls(named(pipeline))), acknowledged) == (["a"], [True])
    assert pipeline.store.checkpoints.load("told", READER_VERSION) == ({"file": b"end"}, set())


def test_an_event_that_breaks_the_fold_costs_only_itself(pipeline, monkeypatch):
    monkeypatch.setattr(itemize.Itemizer, "_add_request", lambda *_: 1 / 0)
    pipeline.survives_faults = True
    pipeline.tell(main.prompt(0), main.spend(1, 5), main.call(2, "a"), checkpoints={"file": b"end"})
    assert list(calls(named(pipeline))) == ["a"]
    assert pipeline.store.checkpoints.load("told", READER_VERSION)[0] == {"file": b"end"}
    (status,) = pipeline.ingester.status().sources
    assert (status.state, status.skipped) == ("warning", 1)


class Flaky(Told):
    name = "flaky"
    broken = True

    def poll(self, now):
        if self.broken:
            raise RuntimeError("token=hunter2")
        return now + 10


def test_a_source_that_fails_stops_no_other_and_is_started_again(tmp_path):
    flaky = Flaky()
    with Pipeline(tmp_path, lambda: [flaky], now=START) as pipeline:
        pipeline.survives_faults = True
        assert len(pipeline.tell(main.prompt(0)).export()) == 1
        (status,) = pipeline.status()
        assert (status.state, "hunter2" in status.detail) == ("error", False)
        flaky.broken = False
        assert pipeline.drain().status()[0].state == "ok"


def test_a_failure_that_repeats_at_each_restart_is_logged_once(tmp_path, caplog):
    with Pipeline(tmp_path, lambda: [Flaky()], now=START) as pipeline:
        pipeline.survives_faults = True
        pipeline.drain().drain()
    assert caplog.messages == ["Reading flaky failed"]


def test_sigterm_during_a_single_pass_is_not_taken_for_a_failure_of_the_source():
    terminated = Flaky()
    terminated.poll = lambda now: signal.raise_signal(signal.SIGTERM)
    with pytest.raises(SystemExit), read_once([terminated], Settings()):
        pass


def test_the_newest_data_is_read_first_whatever_its_source(tmp_path):
    live, order = Flaky(), []
    live.broken, live.pending = False, lambda: at(0) if live.batches else None
    with Pipeline(tmp_path, lambda: [live], now=START) as pipeline:
        pipeline.told.batches.append(Batch(agent=AGENT, committed=lambda: order.append("history")))
        live.batches.append(Batch(agent=AGENT, committed=lambda: order.append("live")))
        pipeline.drain()
    assert order == ["live", "history"]


@pytest.mark.parametrize(("is_at_work", "transactions"), [(False, 1), (True, 3)])
def test_history_shares_a_transaction_only_while_no_agent_is_at_work(
    pipeline, monkeypatch, is_at_work, transactions
):
    monkeypatch.setattr(ingester, "READ_SECONDS", 60)
    if is_at_work:
        with monkeypatch.context() as patch:
            patch.setattr(pipeline.told, "pending", lambda: LIVE if pipeline.told.batches else None)
            pipeline.tell(Story("live").prompt(0))
    commits = []
    pipeline.ingester.on_commit(commits.append)
    for name in "abc":
        pipeline.queue(Story(name).prompt(0))
    pipeline.drain()
    assert len(commits) == transactions
