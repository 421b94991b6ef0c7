"""Keeps what was sent to one destination across restarts.

It is a JSON file beside the store, because only the ingester's thread may write to the store.
"""

import logging
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from runfall.ids import digest

State = TypeVar("State", bound=msgspec.Struct)
log = logging.getLogger(__name__)


class StateFile(Generic[State]):
    def __init__(self, data_dir: Path, destination: str, state_type: type[State]) -> None:
        self._path = data_dir / "sent" / f"{digest(destination)}.json"  # a URL may hold a secret
        self.state = state_type()
        try:
            self.state = msgspec.json.decode(self._path.read_bytes(), type=state_type)
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            log.warning("Cannot read %s: %s. That output starts afresh.", self._path, error)

    def reset(self, state: State) -> None:
        """Like `save`, but a failed write is only logged, so that it cannot keep runfall from starting."""
        try:
            self.save(state)
        except OSError as error:
            log.warning("Cannot write %s: %s. It is tried again once something is sent.", self._path, error)

    def save(self, state: State) -> None:
        """Replaces `state` even if the write fails, so that a full disk causes no repeats."""
        self.state = state
        self._path.parent.mkdir(exist_ok=True)
        draft = self._path.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(state))
        draft.replace(self._path)
