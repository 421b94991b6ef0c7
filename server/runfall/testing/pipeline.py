"""The real ingester, fold and store, run on the calling thread with a clock that the test sets."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping
from logging.handlers import BufferingHandler
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from runfall.agents import installed
from runfall.clock import wall_clock
from runfall.ingest.ingester import Ingester
from runfall.model import Alert, Message
from runfall.outputs.export import export_parts, sessions_to_export, spool
from runfall.settings import Settings
from runfall.source import Agent, Source, SourceStatus
from runfall.store import Reader, Store, queries

Json = dict[str, Any]


class Pipeline:
    """Reads sources into a store in `data_dir`, whenever `drain` is called.

    `open_sources` is called at each start. `now` is the time in epoch milliseconds, or `None` for the real
    time. `agents` are used as if they were installed.
    """

    survives_faults = False  # if false, `drain` fails when the ingester logs a fault and goes on

    def __init__(
        self,
        data_dir: Path | str,
        open_sources: Callable[[], Iterable[Source]] = list,
        *,
        now: int | None = None,
        settings: Settings | None = None,
        agents: Iterable[Agent] = (),
    ) -> None:
        self.now = now
        self._data_dir = Path(data_dir)
        self._open_sources = open_sources
        self._settings = settings or Settings()
        self._agents = {**installed(), **{agent.name: agent for agent in agents}}
        self._start()

    @classmethod
    def of(cls, data_dir: Path | str, agent: Agent | str, *homes: Path | str, **options: Any) -> Self:
        """A pipeline for the homes of one agent. An installed agent may be given by its name."""
        found = installed()[agent] if isinstance(agent, str) else agent
        return cls(
            data_dir, lambda: [found.open_home(Path(home)) for home in homes], agents=[found], **options
        )

    def restart(self) -> Self:
        self.close()
        self._start()
        return self

    def drain(self, now: int | None = None) -> Self:
        """Read all that the sources have."""
        self.now = now or self.now
        log, faults = logging.getLogger("runfall.ingest"), BufferingHandler(capacity=100)
        log.addHandler(faults)
        try:
            self.ingester.drain()
        finally:
            log.removeHandler(faults)
        if faults.buffer and not self.survives_faults:
            raise AssertionError(f"The ingester logged a fault: {faults.format(faults.buffer[0])}")
        return self

    def export(self, *, revs: bool = False) -> list[Json]:
        """The sessions of `runfall export`. Revs depend on the order of reading, so they are optional."""
        sessions: list[Json] = exported(self.store.reader)["sessions"]
        for session in [] if revs else sessions:
            for row in (session, *session["runs"], *calls_of(session)):
                del row["rev"]
        return sessions

    def messages(self, session_id: str) -> list[Message]:
        with self.store.reader.transaction() as db:
            return queries.messages(db, session_id)

    def alerts(self) -> list[Alert]:
        with self.store.reader.transaction() as db:
            return queries.alerts(db)

    def status(self) -> list[SourceStatus]:
        return list(self.ingester.status().sources)

    def close(self) -> None:
        self.ingester.stop()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> None:
        self.store = Store.open(self._data_dir)
        self.ingester = Ingester(
            self.store, self._sources(), self._settings, lambda: self.now or wall_clock(), agents=self._agents
        )

    def _sources(self) -> list[Source]:
        return list(self._open_sources())


def exported(reader: Reader, format_name: str = "json") -> Any:
    """A whole store as `runfall export` writes it, parsed."""
    with reader.transaction() as db:
        session_ids = sessions_to_export(db, None)
    with spool(export_parts(reader, session_ids, format_name), None) as file:
        return json.load(file)


def export_of(agent: Agent | str, home: Path | str, *, now: int | None = None) -> list[Json]:
    """The sessions that one reading of `home` gives."""
    with TemporaryDirectory() as scratch, Pipeline.of(scratch, agent, home, now=now) as pipeline:
        return pipeline.drain().export()


def calls_of(*sessions: Mapping[str, Any]) -> list[Json]:
    return [call for session in sessions for run in session["runs"] for call in run["tool_calls"]]
