"""A source whose history the prefetch process decodes ahead of the ingester."""

from abc import abstractmethod

from runfall.source import LIVE, Batch, Context
from runfall.tail.prefetch import STREAMS_AHEAD, PrefetchPool
from runfall.tail.reader import Slice
from runfall.tail.stream import S, StreamSource


class PrefetchingSource(StreamSource[S]):
    """The streams that have a `Stream.portable_reader` are prefetched until indexing ends."""

    @abstractmethod
    def has_much_history(self) -> bool:
        """Whether enough is unread to pay for starting a process."""

    def reset(self, context: Context) -> None:
        super().reset(context)
        self._prefetch = PrefetchPool(context.preparer(self.agent))

    def update(self, stream: S, signature: bytes, ts: int, size: int = 0, *, live: bool = False) -> None:
        self._prefetch.drop(stream)
        super().update(stream, signature, ts, size, live=live)

    def poll(self, now: int) -> int:
        due_ts = super().poll(now)
        if not self.indexing():
            self._prefetch.close()
        return due_ts

    def read(self) -> Batch:
        batch = super().read()
        if self.indexing() and (self._prefetch.is_ready or self.has_much_history()):
            self._prefetch.submit(self.scheduler.upcoming(STREAMS_AHEAD), self.now)
        return batch

    def next_stream(self) -> S | None:
        """Passes over history that is still being decoded, so that neither process waits for the other."""
        if self._prefetch.is_ready and self.scheduler.pending() != LIVE:
            for stream in self.scheduler.upcoming(STREAMS_AHEAD + 1):
                if not self._prefetch.is_decoding(stream):
                    self.scheduler.discard(stream)
                    return stream
        return super().next_stream()

    def read_slice(self, stream: S) -> Slice:
        return self._prefetch.take(stream) or super().read_slice(stream)

    def close(self) -> None:
        self._prefetch.close()
        super().close()
