"""Temporary folders and stores, for the commands that leave no state behind."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from runfall.agents import installed
from runfall.ingest.ingester import Ingester
from runfall.settings import Settings
from runfall.source import Source, SourceStatus
from runfall.store import Reader, Store


@contextmanager
def read_once(
    sources: Sequence[Source], settings: Settings
) -> Iterator[tuple[Reader, Sequence[SourceStatus]]]:
    """Reads all that the sources have into a temporary store."""
    with scratch_folder("runfall-") as scratch, Store.open(scratch) as store:
        ingester = Ingester(store, sources, settings, agents=installed())
        try:
            ingester.drain()
        finally:
            ingester.stop()
        yield store.reader, ingester.status().sources


@contextmanager
def scratch_folder(prefix: str) -> Iterator[Path]:
    """A temporary folder that is also removed on SIGTERM, and on SIGHUP from a closed terminal."""
    with ExitStack() as stack:
        before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
        stack.callback(signal.signal, signal.SIGTERM, before)
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            before = signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
            stack.callback(signal.signal, signal.SIGHUP, before)
        yield Path(stack.enter_context(TemporaryDirectory(prefix=prefix)))
