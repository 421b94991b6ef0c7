"""The base of every kind of alert, and the wording that they share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import msgspec

from runfall import ids
from runfall.model import Alert, AlertKind, Call, Ground, Run
from runfall.timeline.bodies import one_line
from runfall.timeline.cache import SessionCache
from runfall.timeline.evidence import Evidence
from runfall.timeline.run import CachedRun
from runfall.timeline.session import CachedSession

_MESSAGE = re.compile(r'"message":\s*("(?:[^"\\]|\\.)+")')


@dataclass(slots=True)
class Rule(ABC):
    """Checks one session for one kind of alert. Its rows are up to date, and it is not stale."""

    kind: ClassVar[AlertKind]
    cache: SessionCache
    session: CachedSession
    evidence: Evidence

    @abstractmethod
    def find(self) -> Iterator[Alert]:
        """The alerts in force now. For one that time alone brings or ends, use `has_come`."""

    def alert(
        self, key: str, about: Call | Run | None, text: str, start_ts: int, ground: Ground = "recorded"
    ) -> Alert:
        """`key` must stay the same for as long as it is the same alert.

        In `text`, whatever comes from a transcript must follow the first ": ", where `--no-bodies` cuts it.
        """
        call = about if isinstance(about, Call) else None
        return Alert(
            id=self.session.id + ids.suffix(self.kind, key),
            session_id=self.session.id,
            call_id=call.id if call else None,
            run_id=call.run_id if call else about.id if about else None,
            kind=self.kind,
            ground=ground,
            text=text,
            start_ts=start_ts,
        )

    def has_come(self, ts: int) -> bool:
        """Whether it is `ts` or later. If not, the session is checked again then."""
        if self.cache.step.now < ts:
            self.cache.wake_at(self.session, ts)
        return self.cache.step.now >= ts

    def first_look_ts(self, call_id: str) -> int:
        """When the probe will have reported on this call, if it can. A restart makes every call new to it."""
        now = self.cache.step.now
        return min(self.cache.noticed_ts.setdefault(call_id, now), now) + self.cache.settings.first_look_ms

    def awaits_first_look(self, call_id: str) -> bool:
        due_ts = self.first_look_ts(call_id)
        return call_id not in self.cache.observations and not self.has_come(due_ts)

    def is_recent(self, run: CachedRun) -> bool:
        """Whether a run ended while runfall followed it, and not so long ago that nobody waits for it."""
        if (
            run.row is None
            or run.row.status == "open"
            or not run.live
            or run.row.end_ts < self.cache.live_since
        ):
            return False
        return not self.has_come(
            min(run.row.end_ts, self.cache.step.now) + self.cache.settings.stale_after_ms
        )


def label(call: Call) -> str:
    return one_line(f"{call.name} {call.summary}", 160)


def plain_error(text: str) -> str:
    """Agents pass on the JSON that a provider answered with. Only its message is worth a glance."""
    start, end = text.find("{"), text.rfind("}") + 1
    if 0 <= start < end and (found := _MESSAGE.search(text, start, end)):
        with suppress(ValueError):
            return text[:start] + msgspec.json.decode(found[1], type=str) + text[end:]
    return text


def duration(ms: int) -> str:
    minutes, seconds = divmod(round(ms / 1000), 60)
    if not minutes:
        return f"{seconds}s" if seconds else f"{ms}ms"
    return f"{minutes}m {seconds}s" if seconds else f"{minutes}m"
