"""The pipeline of `runfall.testing`, with an extra source whose batches the test supplies."""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory

from runfall import testing
from runfall.agents import installed
from runfall.source import Batch, SourceStatus
from runfall.testing.pipeline import calls_of, export_of, exported

__all__ = ["AGENT", "Pipeline", "Told", "calls_of", "export_of", "exported", "fold", "open_home"]

AGENT = "test-agent"


class Told:
    """A source that returns the batches that a test has queued."""

    name = "told"

    def __init__(self):
        self.batches = []

    def start(self, context):
        self.context = context

    def poll(self, now):
        return now + 10

    def pending(self):
        return 0 if self.batches else None

    def read(self):
        return self.batches.pop(0)

    def indexing(self):
        return bool(self.batches)

    def status(self):
        return SourceStatus(name=self.name, agent=AGENT, location="the test", state="ok")

    def close(self):
        pass


class Pipeline(testing.Pipeline):
    _draining = threading.RLock()  # a web server's thread may drain too

    def drain(self, now=None):
        with self._draining:
            return super().drain(now)

    def queue(self, *events, agent=AGENT, **batch):
        """Queues a batch for the next drain."""
        self.told.batches.append(Batch(agent=agent, events=events, **batch))
        return self

    def tell(self, *events, now=None, **batch):
        return self.queue(*events, **batch).drain(now)

    def status(self):
        """The statuses of the sources that the test opened, without the extra one."""
        return [status for status in super().status() if status.name != Told.name]

    def _sources(self):
        self.told = Told()
        return [*super()._sources(), self.told]


def open_home(agent, home):
    return installed()[agent].open_home(Path(home))


def fold(events, *, agent=AGENT, now=None):
    with TemporaryDirectory() as scratch, Pipeline(scratch, now=now) as pipeline:
        return pipeline.tell(*events, agent=agent).export()
