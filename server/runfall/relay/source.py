"""Other machines' rows as a source. A message is acknowledged once it and its position are committed."""

from functools import partial

import msgspec

from runfall.clock import wall_clock
from runfall.health import Health
from runfall.relay import mirror, wire
from runfall.relay.address import Address
from runfall.relay.hosts import HostRegistry
from runfall.relay.inbox import Inbox, Message, Position
from runfall.relay.parts import Parts
from runfall.relay.rows import RowBatch
from runfall.source import Batch, Context, Problem, SourceStatus

POLL_MS = 1_000
_POSITION = "position"


class RelaySource:
    name = "nats"

    def __init__(self, address: Address, host: str) -> None:
        self._address = address
        self._host = host
        self._health = Health(self.name, address.location)
        self._reading: _Reading | None = None

    def start(self, context: Context) -> None:
        self._reading = _Reading(self._address, self._host, context, self._health)

    def poll(self, now: int) -> int:
        if self._reading:
            self._reading.poll(now)
        return now + POLL_MS

    def pending(self) -> int | None:
        return self._reading.pending() if self._reading else None

    def read(self) -> Batch:
        assert self._reading
        return self._reading.next_batch()

    def indexing(self) -> bool:
        reading = self._reading
        return reading is not None and reading.is_indexing and self._health.failure is None

    def status(self) -> SourceStatus:
        stream = self._reading.inbox.stream if self._reading else None
        if stream is None:
            return self._health.status("connecting", "Connecting.")
        return self._health.status("indexing" if self.indexing() else "ok", stream.retention)

    def hosts(self) -> list[SourceStatus]:
        return self._reading.hosts.statuses() if self._reading else []

    def close(self) -> None:
        if self._reading:
            self._reading.inbox.close()
        self._reading = self._health.failure = None


class _Reading:
    """The state of the source from one `start` to its `close`."""

    def __init__(self, address: Address, host: str, context: Context, health: Health) -> None:
        self._unsaved: dict[str, bytes | None] = {}
        self._health = health
        self._updated_ts = 0
        self._parts = Parts(context.checkpoints, self._unsaved)
        self.hosts = HostRegistry(context.checkpoints, self._unsaved, wall_clock())
        self.is_behind = True  # until all that the stream held at the start has been read
        self.is_indexing = True  # until the changes to the hosts from that backlog have been read too
        position = msgspec.json.decode(context.checkpoints.get(_POSITION, b"[]"), type=Position)
        self.inbox = Inbox(address, host, position, health, context.wake)

    def poll(self, now: int) -> None:
        inbox, is_due = self.inbox, abs(now - self._updated_ts) >= POLL_MS
        while inbox.heartbeats:
            payload, received_ts = inbox.heartbeats.popleft()
            try:
                heartbeat = wire.read_heartbeat(payload)
            except wire.MalformedError as error:
                self._skip_message(error)
                continue
            if self.hosts.note_heartbeat(heartbeat, received_ts):
                inbox.probe_clock(heartbeat.origin)
            is_due |= self.hosts.is_silent(heartbeat.origin)
        if self.is_behind and not inbox.has_backlog and not inbox.messages:
            self.is_behind, is_due = False, True
        if is_due:
            self.hosts.update_silence(now, is_behind=self.is_behind)
            self._updated_ts = now
        self.is_indexing &= self.is_behind or self.hosts.has_changed

    def pending(self) -> int | None:
        if self.inbox.messages:
            return self.inbox.messages[0].received_ts
        return self._updated_ts if self.hosts.has_changed else None

    def next_batch(self) -> Batch:
        batch, hosts = Batch(), self.hosts
        # A backlog changes the hosts with almost every message, so the update waits until it is read.
        if hosts.has_changed and not (self.is_behind and self.inbox.messages):
            batch.write, hosts.has_changed = partial(mirror.update_origins, dict(hosts.origins)), False
        else:
            message = self.inbox.messages.popleft()
            if rows := self._decode(message):
                hosts.note_rows(rows, message.received_ts)
                batch.write = partial(mirror.write_rows, dict(hosts.origins), rows)
            self._unsaved[_POSITION] = msgspec.json.encode(message.position)
            batch.committed = partial(self.inbox.acknowledge, message)
        batch.checkpoints = dict(self._unsaved)
        self._unsaved.clear()
        if self.is_indexing:
            self.poll(wall_clock())
        return batch

    def _decode(self, message: Message) -> RowBatch | None:
        raw = message.raw
        try:
            part = wire.read_part(raw.headers)
            frame = self._parts.add(part, raw.data, raw.metadata.timestamp.timestamp())
            if frame is None and part.number == part.of:
                raise wire.MalformedError("its first parts are not in the stream")
            return None if frame is None else wire.read_batch(frame, self._skip_row)
        except wire.MalformedError as error:
            self._skip_message(error)
            return None

    def _skip_message(self, error: wire.MalformedError) -> None:
        self._skip(f"A message was skipped: {error}.")

    def _skip_row(self, kind: str) -> None:
        self._skip(f"Some {kind} hold a value that this version cannot read, and are missing or incomplete.")

    def _skip(self, cause: str) -> None:
        fix = "Run the same version of runfall everywhere, and let nothing else publish under runfall.>."
        self._health.skip(cause, Problem(where=self._health.location, cause=cause, fix=fix))
