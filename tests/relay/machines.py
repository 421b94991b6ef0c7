"""Stores to compare, and machines that run inside the test."""

from contextlib import closing
from functools import partial

import msgspec

from runfall.clock import wall_clock
from runfall.model import Alert, Call, Run, Session
from runfall.relay import mirror, wire
from runfall.relay.address import Address
from runfall.relay.packing import pack
from runfall.relay.publisher import Publisher
from runfall.relay.rows import Origin, RowBatch
from runfall.relay.source import RelaySource
from runfall.settings import Settings
from runfall.store import open_reader, queries, rows
from tests.support.pipeline import Pipeline
from tests.support.server import wait_for


def rows_in(data_dir):
    """Every row by kind and id, without its rev; messages in full, with what search and the feed go by."""
    with closing(open_reader(data_dir)) as reader, reader.transaction() as db:
        found = [row for kind in (Session, Run, Call, Alert) for row in queries.select(db, kind, "1", {})]
        beside = {id: more for id, *more in db.execute("SELECT id, words, live FROM messages WHERE rev > 0")}
        found += [rows.full_message(db, id) for id in beside]
    return {
        (type(row).__name__, row.id): msgspec.to_builtins(row) | {"rev": None, "beside": beside.get(row.id)}
        for row in found
    }


class Machine(Pipeline):
    def __init__(self, folder, host, open_sources=list, *, now=None, **settings):
        self.host, self.origin, self.cursor = host, None, 0
        super().__init__(folder, open_sources, now=now, settings=Settings(host=host, **settings))

    def rows(self):
        return rows_in(self.store.path.parent)

    def batches(self, *, bodies=True):
        """What it has not sent yet, as it would come off the wire."""
        batches = []
        while self.cursor < self.store.rev:
            batch = RowBatch(origin=self.store.id[-16:].encode().hex()[:16], host=self.host, ts=0)
            self.origin = batch.origin
            with self.store.reader.transaction() as db:
                self.cursor = pack(db, self.cursor, batch, bodies=bodies).rev
            batches.append(wire.read_batch(b"".join(part for _, part in wire.parts_of(batch, 10_000))))
        return batches


class Dashboard(Machine):
    """It is handed batches, and told who is heard from."""

    def __init__(self, folder, **options):
        super().__init__(folder, "desk", **options)
        self.origins = {}

    def take(self, batches):
        for batch in batches:
            self.origins.setdefault(batch.origin, Origin(host=batch.host))
            self.tell(write=partial(mirror.write_rows, dict(self.origins), batch))
        return self

    def learn(self, machine, **facts):
        self.origins[machine.origin] = Origin(host=machine.host, **facts)
        return self.tell(write=partial(mirror.update_origins, dict(self.origins)))


class Listener(Machine):
    """A dashboard on a real broker."""

    def __init__(self, folder, broker):
        self.relay = RelaySource(Address(urls=[broker.url]), "desk")
        super().__init__(folder, "desk", lambda: [self.relay])

    def until(self, condition):
        return wait_for(lambda: self.drain() and condition())

    def source(self, name="nats"):
        return next((status for status in [*self.status(), *self.relay.hosts()] if status.name == name), None)


def publishing(machine, broker, *, clock=wall_clock):
    """Forwards a machine's store while the `with` lasts."""
    return Publisher(machine.store, Address(urls=[broker.url]), machine.host, bodies=True, clock=clock)
