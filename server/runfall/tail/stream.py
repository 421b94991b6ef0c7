"""Streams, and the source that reads them.

A stream is anything that is read from a checkpoint, such as a file or a session in a database. A `Reader`
reads it in slices. `StreamSource` does what is the same for all streams: scheduling, checkpoints, re-reads,
erasing, problems and progress. A new kind of source supplies only this:

1. A subclass of `Stream`, whose `new_reader` makes a `Reader`.
2. A subclass of `StreamSource`, whose `scan` calls `add` for each stream that it finds, `update` whenever it
   learns how one looks now, and `remove` for one that is gone. It clears `discovering` after its first
   full listing, even if that failed.

`tail/folder.py` is the example. A source that is sent its data, as by a gateway, has nothing to resume a
reader on. It implements `source.Source` itself, and orders its streams with the same `Scheduler`.
"""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, TypeVar

from msgspec.structs import replace

from runfall.checkpoint import Checkpoint
from runfall.events import Event
from runfall.health import Health, ProblemError
from runfall.source import Batch, Context, SourceStatus
from runfall.tail import access
from runfall.tail.reader import NewReader, Reader, Slice
from runfall.tail.scheduler import Scheduler
from runfall.tail.timers import has_ticked, next_tick
from runfall.tail.unknown import UnknownTally, take_unknown

log = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class Stream(ABC):
    """A subclass adds what its reader needs. The fields after `location` belong to `StreamSource`."""

    key: str  # names its checkpoint: unique in its source, and the same after a restart
    location: str  # where a problem with it is, such as a path

    checkpoint: Checkpoint = field(init=False, default=Checkpoint())
    reader: Reader | None = field(init=False, default=None)  # only while it has more, or is polled
    signature: bytes = field(init=False, default=b"")
    ts: int = field(init=False, default=0)
    size: int = field(init=False, default=0)
    unread_bytes: int = field(init=False, default=0)
    format: str = field(init=False, default="")
    reread: bool = field(init=False, default=False)
    is_gone: bool = field(init=False, default=False)

    @property
    def name(self) -> str:
        """The stream's name in `Batch.stream`."""
        return self.key

    @abstractmethod
    def new_reader(self) -> Reader | None:
        """A reader that is at the start. Making one must be cheap."""

    def portable_reader(self) -> NewReader | None:
        """Makes the reader in the prefetch process, so it must pickle. `None` leaves it to the ingester."""
        return None

    def saved(self) -> bytes:
        """The reader's state as of the checkpoint."""
        return self.checkpoint.saved

    def open(self) -> Reader | None:
        """The reader, resumed from the checkpoint."""
        if self.reader is None:
            self.reader = self.new_reader()
            if self.reader and (saved := self.saved()):
                try:
                    self.reader.restore(saved)
                except Exception:
                    log.debug("cannot resume %s, so it is read again", self.key, exc_info=True)
                    self.reader = self.new_reader()
        return self.reader

    def close(self) -> None:
        reader, self.reader = self.reader, None
        if reader:
            reader.close()


class Totals:
    """Running sums over a source's streams, so that a status costs the same for any number of them."""

    def __init__(self) -> None:
        self.formats: Counter[str] = Counter()
        self.unknown = UnknownTally()
        self.size = self.unread_bytes = 0

    def count(self, stream: Stream, sign: int) -> None:
        """Call this with -1 before a stream's figures change, and with 1 after."""
        self.formats[stream.checkpoint.format or stream.format] += sign
        self.unknown.add(stream.checkpoint.unknown, sign)
        self.size += sign * stream.size
        self.unread_bytes += sign * stream.unread_bytes


S = TypeVar("S", bound=Stream)


class StreamSource(ABC, Generic[S]):
    """A `Source` made of streams. A subclass that has state of its own extends `reset` and `close`."""

    def __init__(self, agent: str, location: str) -> None:
        self.agent, self.location = agent, location
        self.name = f"{agent}:{location}"
        self.reset(Context(checkpoints={}, reread=False, wake=lambda: None, follow=False))

    # For a subclass to supply or extend

    def reset(self, context: Context) -> None:
        """Sets up all state, without I/O. It is called by `__init__` and at every start."""
        self.follow = context.follow
        self.now = 0  # as of the last poll
        self.discovering = True  # what is found meanwhile was there at the start, so it counts as indexing
        self.health = Health(self.name, self.location, self.agent)
        self.streams: dict[str, S] = {}
        self.unclaimed = dict(context.checkpoints)  # the checkpoints of streams that were not found yet
        self.unindexed: set[S] = set()
        self.failed: dict[S, None] = {}  # an ordered set: the next to be retried comes first
        self.polled: dict[S, int] = {}  # readers that have an `interval_ms`, and when each was last polled
        self.scheduler: Scheduler[S] = Scheduler()
        self.totals = Totals()
        self._reread, self._outdated = context.reread, set(context.outdated)

    @abstractmethod
    def scan(self, now: int) -> int:
        """Looks for new, changed and removed streams, cheaply if that is not due. Returns when it next is."""

    def status(self) -> SourceStatus:
        """Without problems, the detail is left empty for a subclass to fill."""
        status = self.health.status("indexing" if self.indexing() else "ok", readable=self.is_readable())
        status.formats = sorted(name for name, count in self.totals.formats.items() if name and count)
        status.unknown = self.totals.unknown.most_frequent()
        status.bytes_total, status.bytes_read = self.totals.size, self.totals.size - self.totals.unread_bytes
        return status

    def is_readable(self) -> bool:
        """Whether anything can be read, which makes problems a warning and not an error."""
        return len(self.streams) > len(self.failed)

    def next_stream(self) -> S | None:
        """Takes the stream to read next out of the scheduler."""
        return self.scheduler.pop()

    def read_slice(self, stream: S) -> Slice:
        reader = stream.open()
        piece = reader.read(self.now) if reader else Slice()
        if reader and not piece.more and reader.interval_ms is None:
            stream.close()
        return piece

    def on_failure(self, stream: S, error: Exception) -> None:
        """Reports a stream whose reader raised. It is read again at its next `update` or `retry`."""
        self.unindexed.discard(stream)
        self.failed[stream] = None
        problem = error.problem if isinstance(error, ProblemError) else access.problem(stream.location, error)
        self.health.block(stream, problem)

    # For a subclass to call

    def add(self, stream: S) -> None:
        """Registers a stream and gives it its checkpoint. Follow this with `update` or `remove`."""
        saved, reader = self.unclaimed.pop(stream.key, None), stream.new_reader()
        stream.checkpoint = Checkpoint.decode(saved) or stream.checkpoint
        stream.format = reader.format if reader else ""
        if saved is None:
            stream.reread = stream.key in self._outdated or (self._reread and self.discovering)
            self._outdated.discard(stream.key)
        else:
            stream.reread = stream.checkpoint.reread
        if reader and reader.interval_ms is not None and not stream.checkpoint.ignored:
            self._queue(stream, self.now)  # it watches more than its data, so it is read at every start
            self.scheduler.add_live(stream)
        self.streams[stream.key] = stream
        self.totals.count(stream, 1)
        self.health.set_skipped(stream, stream.checkpoint.problems)

    def update(self, stream: S, signature: bytes, ts: int, size: int = 0, *, live: bool = False) -> None:
        """Says how a stream looks now, and when it was last written.

        `signature` is any value that changes with the data, or empty if that is not known. The stream is
        queued as history unless it was read to its end with that signature. With `live`, it has just grown,
        and goes before all history.
        """
        is_unread = not signature or signature != stream.checkpoint.signature
        self.totals.count(stream, -1)
        stream.signature, stream.ts, stream.size, stream.is_gone = signature, ts, size, False
        if not live:
            stream.unread_bytes = size if is_unread and not stream.checkpoint.ignored else 0
        self.totals.count(stream, 1)
        if stream.checkpoint.ignored:
            return
        if live:
            self.scheduler.add_live(stream)
        elif is_unread:
            self._queue(stream, ts)

    def remove(self, stream: S) -> None:
        """Says that a stream no longer exists. Its reader's `gone` is read, and its checkpoint dropped."""
        stream.is_gone = True
        self.scheduler.add_live(stream)
        if self.discovering:
            self.unindexed.add(stream)

    def retry(self, count: int | None = None) -> None:
        """Queues the next `count` of the streams that failed, or all of them, behind all other history."""
        for stream in list(islice(self.failed, count)):
            self.failed[stream] = self.failed.pop(stream)
            self.scheduler.add_history(stream, 0)

    # The `Source` protocol

    def start(self, context: Context) -> None:
        self.close()
        self.reset(context)

    def poll(self, now: int) -> int:
        self.now = now
        return min([self.scan(now), *self._poll_readers()])

    def pending(self) -> int | None:
        return self.scheduler.pending()

    def read(self) -> Batch:
        stream = self.next_stream()
        if stream is None:
            return Batch(agent=self.agent)
        try:
            return self._drop(stream) if stream.is_gone else self._advance(stream, self.read_slice(stream))
        except Exception as error:
            self._fail(stream, error)
            # Save that the re-read is unfinished, so that it goes on after a restart.
            checkpoints = self._save(stream, replace(stream.checkpoint, reread=stream.reread))
            return Batch(agent=self.agent, checkpoints=checkpoints)

    def indexing(self) -> bool:
        return self.discovering or bool(self.unindexed)

    def erase(self, checkpoints: Mapping[str, bytes | None]) -> None:
        """Implements `source.Erasable`."""
        for key, erased in checkpoints.items():
            if stream := self.streams.get(key):
                stream.close()
                self._save(stream, Checkpoint.decode(erased) or Checkpoint())
                if stream.checkpoint.ignored and not stream.is_gone:
                    self._ignore(stream)
                elif stream in self.polled:  # it needs a new reader to be polled on
                    self.scheduler.add_live(stream)
            elif erased is None:
                self.unclaimed.pop(key, None)
            else:
                self.unclaimed[key] = erased

    def close(self) -> None:
        for stream in self.streams.values():
            stream.close()

    def _queue(self, stream: S, ts: int) -> None:
        self.scheduler.add_history(stream, min(ts, self.now))
        if self.discovering:
            self.unindexed.add(stream)

    def _poll_readers(self) -> list[int]:
        """Polls the readers that are due, and returns when each one next is."""
        due = []
        for stream, polled_ts in list(self.polled.items()):
            reader = stream.reader
            if reader is None or reader.interval_ms is None:
                del self.polled[stream]
                continue
            if not self.follow or has_ticked(polled_ts, reader.interval_ms, self.now):
                self.polled[stream] = self.now
                try:
                    if reader.poll(self.now):
                        self.scheduler.add_live(stream)
                except Exception as error:
                    self._fail(stream, error)
                    continue
            if reader.interval_ms:
                due.append(next_tick(reader.interval_ms, self.now))
        return due

    def _advance(self, stream: S, piece: Slice) -> Batch:
        """Moves a stream past a slice that was just read."""
        reread, stream.reread = stream.reread, stream.reread and piece.more
        # The stream's signature is from before the read, so a write in between shows as a change.
        signature = stream.signature if piece.signature is None else piece.signature
        events, unknown = take_unknown(piece.events, () if piece.from_start else stream.checkpoint.unknown)
        checkpoint = Checkpoint(
            signature=b"" if piece.more else signature,
            saved=piece.saved,
            problems=tuple(piece.problems),
            format=piece.format,
            reread=stream.reread,
            unknown=unknown,
        )
        self._set_unread(stream, piece.unread_bytes)
        if piece.more:
            ts = stream.ts if piece.more_ts is None else piece.more_ts
            self.scheduler.add_history(stream, min(ts, self.now))
        else:
            self.unindexed.discard(stream)
        if stream.reader and stream.reader.interval_ms is not None:
            self.polled.setdefault(stream, self.now)
        if stream in self.failed:  # the other failures probably had the same cause, so retry them now
            self._unblock(stream)
            self.retry()
            for other in list(self.failed):
                self._unblock(other)
        return Batch(
            agent=self.agent,
            events=events,
            checkpoints=self._save(stream, checkpoint),
            stream=piece.stream or stream.name,
            caught_up=not piece.more if piece.caught_up is None else piece.caught_up,
            reread=reread,
        )

    def _save(self, stream: S, checkpoint: Checkpoint) -> dict[str, bytes]:
        """Gives a stream a new checkpoint. Returns it for `Batch.checkpoints`, unless nothing changed."""
        if checkpoint == stream.checkpoint:
            return {}
        self.totals.count(stream, -1)
        stream.checkpoint = checkpoint
        self.totals.count(stream, 1)
        self.health.set_skipped(stream, checkpoint.problems)
        return {stream.key: checkpoint.encode()}

    def _set_unread(self, stream: S, unread_bytes: int) -> None:
        self.totals.count(stream, -1)
        stream.unread_bytes = min(unread_bytes, stream.size)
        self.totals.count(stream, 1)

    def _ignore(self, stream: S) -> None:
        self.scheduler.discard(stream)
        self.unindexed.discard(stream)
        self._unblock(stream)
        self._set_unread(stream, 0)

    def _drop(self, stream: S) -> Batch:
        self._ignore(stream)
        del self.streams[stream.key]
        self.totals.count(stream, -1)
        self.health.clear(stream)
        events: Sequence[Event] = ()
        try:
            if reader := stream.open():
                events = reader.gone(self.now)
        except Exception:
            log.debug("cannot tell what the removal of %s means", stream.key, exc_info=True)
        stream.close()
        return Batch(agent=self.agent, events=events, checkpoints={stream.key: None}, stream=stream.name)

    def _fail(self, stream: S, error: Exception) -> None:
        log.debug("cannot read %s", stream.key, exc_info=error)
        stream.close()
        self.on_failure(stream, error)

    def _unblock(self, stream: S) -> None:
        self.failed.pop(stream, None)
        self.health.unblock(stream)
