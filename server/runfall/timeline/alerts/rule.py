"""The base of every kind of alert, and the wording that they share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from runfall import ids
from runfall.model import Alert, AlertKind, Call
from runfall.timeline.bodies import one_line
from runfall.timeline.cache import SessionCache
from runfall.timeline.evidence import Evidence
from runfall.timeline.session import SessionState


@dataclass(frozen=True, slots=True)
class Rule(ABC):
    """Checks one session, whose rows are up to date, for one kind of alert."""

    kind: ClassVar[AlertKind]
    cache: SessionCache
    session: SessionState
    evidence: Evidence

    @abstractmethod
    def find(self) -> Iterator[Alert]:
        """The alerts in force now. For one that time alone will bring, call `cache.wake_at`."""

    def alert(self, key: str, call: Call | None, text: str, start_ts: int) -> Alert:
        """`key` must stay the same for as long as it is the same alert."""
        return Alert(
            id=self.session.id + ids.suffix(self.kind, key),
            session_id=self.session.id,
            call_id=call.id if call else None,
            kind=self.kind,
            text=text,
            start_ts=start_ts,
        )


def label(call: Call) -> str:
    return one_line(f"{call.name} {call.summary}", 160)


def duration(ms: int) -> str:
    minutes, seconds = divmod(round(ms / 1000), 60)
    if not minutes:
        return f"{seconds}s" if seconds else f"{ms}ms"
    return f"{minutes}m {seconds}s" if seconds else f"{minutes}m"
