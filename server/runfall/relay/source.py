"""The dashboard's one more source. A message is acknowledged once it is committed, with its position."""

from collections import Counter
from functools import partial

import msgspec

from runfall.clock import wall_clock
from runfall.relay import mirror, wire
from runfall.relay.address import Address
from runfall.relay.hosts import HostRegistry
from runfall.relay.inbox import Inbox, Position, StreamMessage
from runfall.relay.parts import Parts
from runfall.relay.rows import RowBatch
from runfall.source import Batch, Context, Problem, SourceStatus

REVIEW_MS = 1_000
_POSITION = "position"


class RelaySource:
    name = "nats"

    def __init__(self, address: Address, host: str) -> None:
        self._address = address
        self._host = host
        self._malformed: Counter[str] = Counter()
        self._reading: _Reading | None = None

    def start(self, context: Context) -> None:
        self._reading = _Reading(self._address, self._host, context, self._malformed)

    def poll(self, now: int) -> int:
        if self._reading:
            self._reading.listen(now)
        return now + REVIEW_MS

    def pending(self) -> int | None:
        return self._reading.pending() if self._reading else None

    def read(self) -> Batch:
        assert self._reading
        return self._reading.next_batch()

    def indexing(self) -> bool:
        reading = self._reading
        return reading is not None and reading.is_behind and reading.inbox.connector.trouble is None

    def status(self) -> SourceStatus:
        location, inbox = self._address.location, self._reading and self._reading.inbox
        status = SourceStatus(name=self.name, location=location, state="connecting", detail="Connecting.")
        fix = "Run the same version of runfall everywhere, and let nothing else publish under runfall.>."
        status.problems = [
            Problem(where=location, cause=f"A message was skipped: {cause}.", fix=fix, count=count)
            for cause, count in self._malformed.items()
        ]
        if inbox and inbox.missed:
            cause = "Messages left the stream before they were read, so some rows are missing."
            fix = "Raise the stream's limits. If you delete the stream, every forwarder sends all again."
            status.problems.append(Problem(where=location, cause=cause, fix=fix, count=inbox.missed))
        status.skipped = sum(problem.count for problem in status.problems)
        if inbox and (trouble := inbox.connector.trouble):
            status.state = "connecting" if trouble.is_passing else "error"
            status.detail, status.fix = trouble.detail, trouble.fix
        elif inbox and inbox.stream:
            status.state = "indexing" if self.indexing() else "warning" if status.problems else "ok"
            status.detail = inbox.stream.retention
        return status

    def hosts(self) -> list[SourceStatus]:
        return self._reading.hosts.statuses() if self._reading else []

    def close(self) -> None:
        if self._reading:
            self._reading.inbox.close()
        self._reading = None


class _Reading:
    """From one start of the source to its close."""

    def __init__(self, address: Address, host: str, context: Context, malformed: Counter[str]) -> None:
        self._unsaved: dict[str, bytes | None] = {}
        self._malformed = malformed
        self._reviewed_ts = 0
        self._parts = Parts(context.checkpoints, self._unsaved)
        self.hosts = HostRegistry(context.checkpoints, self._unsaved, wall_clock())
        self.is_behind = True  # until all that the stream held at the start has been read
        position = msgspec.json.decode(context.checkpoints.get(_POSITION, b"[]"), type=Position)
        self.inbox = Inbox(address, host, position, context.wake)

    def listen(self, now: int) -> None:
        inbox, is_due = self.inbox, abs(now - self._reviewed_ts) >= REVIEW_MS
        while inbox.heartbeats:
            payload, received_ts = inbox.heartbeats.popleft()
            try:
                heartbeat = wire.read_heartbeat(payload)
            except wire.MalformedError as error:
                self._malformed[str(error)] += 1
                continue
            if self.hosts.hear(heartbeat, received_ts):
                inbox.probe_clock(heartbeat.origin)
            is_due |= self.hosts.is_silent(heartbeat.origin)
        if self.is_behind and not inbox.has_backlog and not inbox.messages:
            self.is_behind, is_due = False, True
        if is_due:
            self.hosts.review(now, is_behind=self.is_behind)
            self._reviewed_ts = now

    def pending(self) -> int | None:
        if self.inbox.messages:
            return self.inbox.messages[0].received_ts
        return self._reviewed_ts if self.hosts.has_changed else None

    def next_batch(self) -> Batch:
        batch, hosts = Batch(), self.hosts
        # The past of many machines changes the hosts all the time, and each batch sees it anyway.
        if hosts.has_changed and not (self.is_behind and self.inbox.messages):
            batch.write, hosts.has_changed = partial(mirror.update_origins, dict(hosts.origins)), False
        else:
            letter = self.inbox.messages.popleft()
            if rows := self._open(letter):
                hosts.meet(rows, letter.received_ts)
                batch.write = partial(mirror.write_rows, dict(hosts.origins), rows)
            self._unsaved[_POSITION] = msgspec.json.encode(letter.position)
            batch.committed = partial(self.inbox.acknowledge, letter)
        batch.checkpoints = dict(self._unsaved)
        self._unsaved.clear()
        if self.is_behind:
            self.listen(wall_clock())
        return batch

    def _open(self, letter: StreamMessage) -> RowBatch | None:
        message = letter.message
        try:
            part = wire.read_part(message.headers)
            frame = self._parts.add(part, message.data, message.metadata.timestamp.timestamp())
            if frame is None and part.number == part.of:
                raise wire.MalformedError("its first parts are not in the stream")
            return None if frame is None else wire.read_batch(frame)
        except wire.MalformedError as error:
            self._malformed[str(error)] += 1
            return None
