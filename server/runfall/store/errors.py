from pathlib import Path

from runfall.source import SourceState, SourceStatus
from runfall.text import path_text


def store_status(path: Path, state: SourceState, detail: str, fix: str | None = None) -> SourceStatus:
    """The store's entry in the list of sources. `path` need not be valid UTF-8."""
    return SourceStatus(
        name="store", location=path_text(path), state=state, detail=path_text(detail), fix=fix
    )


class StoreError(Exception):
    """The store cannot be used. The message names the cause and the fix."""


class StoreInUseError(StoreError):
    """Another runfall is writing to the store."""


class NoRoomError(StoreError):
    """The disk is too full to open the store."""


class CorruptionError(StoreError):
    """The store's file is corrupt as a whole, which is more than an unreadable row."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The store is damaged ({cause}). Start runfall: it sets it aside and builds a new one."
        )
        self.cause = cause
