"""History shares transactions, and never keeps live data waiting for that."""

import pytest

from runfall.ingest import ingester
from runfall.source import LIVE, Batch
from tests.support.pipeline import AGENT, Pipeline, Told
from tests.support.story import Story

SLICES = 6


class History(Told):
    name = "history"

    def __init__(self, on_read=lambda source: None):
        self.batches = [
            Batch(agent=AGENT, events=[Story(f"s{n}").prompt(n)], stream="file", caught_up=n == SLICES - 1)
            for n in range(SLICES)
        ]
        self._on_read = on_read

    def read(self):
        self._on_read(self)
        return super().read()


@pytest.fixture
def commits_of(tmp_path, monkeypatch):
    """The number of sessions that were stored after each commit."""
    monkeypatch.setattr(ingester, "READ_SECONDS", 600)
    monkeypatch.setattr(ingester, "HISTORY_SECONDS", 600)

    def commits_of(*sources):
        counts = []
        with Pipeline(tmp_path, lambda: sources) as pipeline:
            pipeline.ingester.on_commit(lambda _: counts.append(len(pipeline.export())))
            pipeline.drain()
        return counts

    return commits_of


def test_history_shares_a_transaction(commits_of):
    assert commits_of(History()) == [SLICES]


def test_a_wake_up_ends_the_transaction(commits_of):
    def wake_at_the_second(source):
        if len(source.batches) == SLICES - 1:
            source.context.wake()

    assert commits_of(History(wake_at_the_second))[0] == 2


def test_while_an_agent_is_at_work_each_slice_has_its_own(commits_of):
    live = Told()
    live.name, live.batches = "live", [Batch(agent=AGENT, events=[Story("live").prompt(0)])]
    live.pending = lambda: LIVE if live.batches else None
    assert commits_of(History(), live) == list(range(1, SLICES + 2))
