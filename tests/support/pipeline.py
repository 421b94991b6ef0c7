"""The real ingester, fold and store, run on the calling thread with a clock that the test sets."""

import json
import logging
from logging.handlers import BufferingHandler
from pathlib import Path
from tempfile import TemporaryDirectory

from runfall.agents import installed
from runfall.clock import wall_clock
from runfall.ingest.ingester import Ingester
from runfall.outputs.export import export_parts, sessions_to_export, spool
from runfall.settings import Settings
from runfall.source import Batch, SourceStatus
from runfall.store import Store, queries

AGENT = "test-agent"


class Told:
    """A source that says what the test tells it to."""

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


class Pipeline:
    """`open_sources` makes the sources anew at each start. `now` is the time; `None` is the real one."""

    survives_faults = False

    def __init__(self, data_dir, open_sources=list, *, now=None, settings=None):
        self.now = now
        self._data_dir = Path(data_dir)
        self._open_sources = open_sources
        self._settings = settings or Settings()
        self._start()

    @classmethod
    def of(cls, data_dir, agent, *homes, **options):
        return cls(data_dir, lambda: [open_home(agent, home) for home in homes], **options)

    def _start(self):
        self.store = Store.open(self._data_dir)
        self.told = Told()
        sources = [*self._open_sources(), self.told]
        self.ingester = Ingester(
            self.store, sources, self._settings, lambda: self.now or wall_clock(), agents=installed()
        )

    def restart(self):
        self.close()
        self._start()
        return self

    def drain(self, now=None):
        self.now = now or self.now
        faults = BufferingHandler(capacity=100)
        logging.getLogger("runfall.ingest").addHandler(faults)
        try:
            self.ingester.drain()
        finally:
            logging.getLogger("runfall.ingest").removeHandler(faults)
        assert self.survives_faults or not faults.buffer, "the ingester had to get past a fault: see its log"
        return self

    def queue(self, *events, agent=AGENT, **batch):
        """A batch for the next drain."""
        self.told.batches.append(Batch(agent=agent, events=events, **batch))
        return self

    def tell(self, *events, now=None, **batch):
        return self.queue(*events, **batch).drain(now)

    def export(self, *, revs=False):
        """As `runfall export` gives it; without `revs` it is the same however it was read."""
        sessions = exported(self.store.reader)["sessions"]
        for session in [] if revs else sessions:
            for row in (session, *session["runs"], *calls_of(session)):
                del row["rev"]
        return sessions

    def messages(self, session_id):
        with self.store.reader.transaction() as db:
            return queries.messages(db, session_id, None, queries.ALL)

    def alerts(self):
        with self.store.reader.transaction() as db:
            return queries.alerts(db, None, queries.ALL)

    def status(self):
        """Of the sources that the test opened."""
        return [status for status in self.ingester.status().sources if status.name != Told.name]

    def close(self):
        self.ingester.stop()
        self.store.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def exported(reader, format_name="json"):
    with reader.transaction() as db:
        session_ids = sessions_to_export(db, None)
    with spool(export_parts(reader, session_ids, format_name), None) as file:
        return json.load(file)


def open_home(agent, home):
    return installed()[agent].open_home(Path(home))


def calls_of(session):
    return [call for run in session["runs"] for call in run["tool_calls"]]


def export_of(agent, home, *, now=None):
    with TemporaryDirectory() as scratch, Pipeline.of(scratch, agent, home, now=now) as pipeline:
        return pipeline.drain().export()


def fold(events, *, agent=AGENT, now=None):
    with TemporaryDirectory() as scratch, Pipeline(scratch, now=now) as pipeline:
        return pipeline.tell(*events, agent=agent).export()
