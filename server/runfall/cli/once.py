"""Reading sources once, with no server and no state left behind."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from runfall.agents import installed
from runfall.ingest.ingester import Ingester
from runfall.settings import Settings
from runfall.source import Problem, Source, SourceStatus
from runfall.store import Reader, Store


@contextmanager
def read_once(
    sources: Sequence[Source], settings: Settings
) -> Iterator[tuple[Reader, Sequence[SourceStatus]]]:
    with TemporaryDirectory(prefix="runfall-") as scratch, Store.open(Path(scratch)) as store:
        ingester = Ingester(store, sources, settings, agents=installed())
        try:
            ingester.drain()
        finally:
            ingester.stop()
        yield store.reader, ingester.status().sources


def only_sums_up(status: SourceStatus) -> bool:
    """Whether its detail and its fix say nothing that its problems do not."""
    return any(problem.fix == status.fix for problem in status.problems)


def place_of(problem: Problem) -> str:
    return problem.where + (f" (and {problem.count - 1:,} more)" if problem.count > 1 else "")
