"""The dashboard's one more source. A message is acknowledged once it is committed, with its position."""

from collections import Counter
from functools import partial

import msgspec

from runfall.clock import wall_clock
from runfall.relay import mirror, wire
from runfall.relay.address import Address
from runfall.relay.inbox import Inbox, Letter, Position
from runfall.relay.parts import Parts
from runfall.relay.roster import Roster
from runfall.relay.rows import Parcel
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
        return reading is not None and reading.is_behind and reading.inbox.link.trouble is None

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
        if inbox and (trouble := inbox.link.trouble):
            status.state = "connecting" if trouble.is_passing else "error"
            status.detail, status.fix = trouble.detail, trouble.fix
        elif inbox and inbox.stream:
            status.state = "indexing" if self.indexing() else "warning" if status.problems else "ok"
            status.detail = inbox.stream.retention
        return status

    def hosts(self) -> list[SourceStatus]:
        return self._reading.roster.statuses() if self._reading else []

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
        self.roster = Roster(context.checkpoints, self._unsaved, wall_clock())
        self.is_behind = True  # until all that the stream held at the start has been read
        position = msgspec.json.decode(context.checkpoints.get(_POSITION, b"[]"), type=Position)
        self.inbox = Inbox(address, host, position, context.wake)

    def listen(self, now: int) -> None:
        inbox, is_due = self.inbox, abs(now - self._reviewed_ts) >= REVIEW_MS
        while inbox.beats:
            payload, received_ts = inbox.beats.popleft()
            try:
                beat = wire.read_beat(payload)
            except wire.MalformedError as error:
                self._malformed[str(error)] += 1
                continue
            if self.roster.hear(beat, received_ts):
                inbox.call_roll(beat.origin)
            is_due |= self.roster.is_silent(beat.origin)
        if self.is_behind and not inbox.has_backlog and not inbox.letters:
            self.is_behind, is_due = False, True
        if is_due:
            self.roster.review(now, is_behind=self.is_behind)
            self._reviewed_ts = now

    def pending(self) -> int | None:
        if self.inbox.letters:
            return self.inbox.letters[0].received_ts
        return self._reviewed_ts if self.roster.has_changed else None

    def next_batch(self) -> Batch:
        batch, roster = Batch(), self.roster
        # The past of many machines changes the roster all the time, and each parcel sees it anyway.
        if roster.has_changed and not (self.is_behind and self.inbox.letters):
            batch.write, roster.has_changed = partial(mirror.update_origins, dict(roster.origins)), False
        else:
            letter = self.inbox.letters.popleft()
            if parcel := self._open(letter):
                roster.meet(parcel, letter.received_ts)
                batch.write = partial(mirror.write_rows, dict(roster.origins), parcel)
            self._unsaved[_POSITION] = msgspec.json.encode(letter.position)
            batch.committed = partial(self.inbox.acknowledge, letter)
        batch.checkpoints = dict(self._unsaved)
        self._unsaved.clear()
        if self.is_behind:
            self.listen(wall_clock())
        return batch

    def _open(self, letter: Letter) -> Parcel | None:
        message = letter.message
        try:
            part = wire.read_part(message.headers)
            frame = self._parts.add(part, message.data, message.metadata.timestamp.timestamp())
            if frame is None and part.number == part.of:
                raise wire.MalformedError("its first parts are not in the stream")
            return None if frame is None else wire.read_parcel(frame)
        except wire.MalformedError as error:
            self._malformed[str(error)] += 1
            return None
