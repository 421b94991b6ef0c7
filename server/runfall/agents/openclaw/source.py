"""An OpenClaw home as a source: its files, and the sessions in the databases among them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from runfall.agents.openclaw.layout import DatabaseFile, OpenClawLayout
from runfall.source import Batch, Context, SourceStatus
from runfall.tail.folder import File, FolderSource
from runfall.tail.storage_source import StorageSource, is_session_key
from runfall.tail.unknown import UnknownTally
from runfall.text import path_text

T = TypeVar("T")


class OpenClawSource(FolderSource):
    """The folder finds the database files and wakes on their file events. A `StorageSource` reads them."""

    def __init__(self, agent: str, path: Path) -> None:
        self._databases = StorageSource(agent, path_text(path))
        super().__init__(agent, path, OpenClawLayout())

    def reset(self, context: Context) -> None:
        of_files, of_sessions = _split(context.checkpoints)
        super().reset(replace(context, checkpoints=of_files))
        self._databases.reset(replace(context, checkpoints=of_sessions))
        self._databases.health = self.health

    def update(self, stream: File, signature: bytes, ts: int, size: int = 0, *, live: bool = False) -> None:
        super().update(stream, signature, ts, size, live=live)
        if stream.format == DatabaseFile.format and stream.key not in self._databases.storages:
            from runfall.agents.openclaw.database import open_database

            self._databases.now = self.now
            self._databases.add_storage(stream.key, open_database(Path(stream.location)))

    def remove(self, stream: File) -> None:
        super().remove(stream)
        if stream.key in self._databases.storages:
            self._databases.remove_storage(stream.key)

    def poll(self, now: int) -> int:
        return min(super().poll(now), self._databases.poll(now))

    def pending(self) -> int | None:
        return max(
            (ts for ts in (super().pending(), self._databases.pending()) if ts is not None), default=None
        )

    def read(self) -> Batch:
        return self._databases.read() if self._databases.pending() == self.pending() else super().read()

    def indexing(self) -> bool:
        return super().indexing() or self._databases.indexing()

    def status(self) -> SourceStatus:
        status, unknown = super().status(), UnknownTally()
        unknown.add([*status.unknown, *self._databases.totals.unknown.most_frequent()])
        status.unknown = unknown.most_frequent()
        return status

    def erase(self, checkpoints: Mapping[str, bytes | None]) -> None:
        of_files, of_sessions = _split(checkpoints)
        super().erase(of_files)
        self._databases.erase(of_sessions)

    def close(self) -> None:
        self._databases.close()
        super().close()


def _split(checkpoints: Mapping[str, T]) -> tuple[dict[str, T], dict[str, T]]:
    """Splits checkpoints into those of files and those of sessions in databases."""
    of_sessions = {key: value for key, value in checkpoints.items() if is_session_key(key)}
    return {key: value for key, value in checkpoints.items() if key not in of_sessions}, of_sessions
