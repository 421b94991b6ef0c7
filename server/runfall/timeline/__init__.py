"""The fold: events in, changed rows out. It is synchronous, does no I/O and is told the time."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

import msgspec

from runfall.events import Event
from runfall.settings import Settings
from runfall.source import Agent, Batch
from runfall.timeline import forks, intake, links
from runfall.timeline.records import Changes, Past, SessionRecord
from runfall.timeline.settle import settle_touched
from runfall.timeline.workspace import Workspace

__all__ = ["Changes", "Timeline"]

SESSIONS_PER_STEP = 16  # a step holds its sessions and their runs in memory


class Timeline:
    """Each step's changes must be stored, so that `past` knows them, before the next step."""

    def __init__(self, past: Past, settings: Settings, news_since: int, agents: Mapping[str, Agent]) -> None:
        self._space = Workspace(past, settings, news_since, agents)
        self._unread: dict[tuple[str, str], set[str]] = {}  # the sessions of each stream that has more

    def fold(self, batch: Batch, now: int) -> Changes:
        space = self._space
        space.begin(now, batch.reread)
        sessions: dict[str, SessionRecord] = {}
        for event in batch.events:
            try:
                event = _checked(event)
            except msgspec.ValidationError as error:
                space.step.changes.refused.append(f"{type(event).__name__}: {error}")
                continue
            if event.session not in sessions:
                sessions[event.session] = space.open_session(batch.agent, event.session)
            intake.take(space, sessions[event.session], event)
        self._note_progress(batch, {session.id for session in sessions.values()})
        links.link_touched(space)
        forks.share_out(space)
        return self._settle()

    def tick(self, now: int) -> Iterator[Changes]:
        """Let time pass: silence ends turns, work goes stale, calls get stuck."""
        return self._settle_again([each for each, due in self._space.deadlines.items() if due <= now], now)

    def revisit(self, now: int) -> Iterator[Changes]:
        """All has been read: look again at what is unfinished. Deadlines do not outlive a restart."""
        space = self._space
        space.indexing = False
        return self._settle_again(space.past.unfinished_sessions(now - space.settings.stale_after_ms), now)

    def next_deadline(self) -> int | None:
        return min(self._space.deadlines.values(), default=None)

    def reset(self) -> None:
        """Forget what is in memory, because the last changes were not stored or the store was changed."""
        self._space.clear()

    def _note_progress(self, batch: Batch, session_ids: set[str]) -> None:
        stream = (batch.agent, batch.stream)
        if batch.caught_up:
            self._touch(self._unread.pop(stream, ()))
        else:
            self._unread.setdefault(stream, set()).update(session_ids)
        self._space.behind = set().union(*self._unread.values())

    def _settle_again(self, session_ids: Iterable[str], now: int) -> Iterator[Changes]:
        left = iter(session_ids)
        while some := list(islice(left, SESSIONS_PER_STEP)):
            self._space.begin(now, reread=False)
            self._touch(some)
            yield self._settle()

    def _touch(self, session_ids: Iterable[str]) -> None:
        for session_id in session_ids:
            self._space.deadlines.pop(session_id, None)
            if session := self._space.session(session_id):
                self._space.touch(session)

    def _settle(self) -> Changes:
        settle_touched(self._space)
        return self._space.step.changes


def _checked(event: Event) -> Event:
    """Decoders pass on what they find, and a field of the wrong type would spoil the store."""
    return msgspec.convert(msgspec.structs.asdict(event), type(event))
