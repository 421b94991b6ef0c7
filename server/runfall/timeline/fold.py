"""The fold: events in, changed rows out. It is synchronous, and is told the time.

A step merges events into items (intake), joins calls to subagents (links), hides what forks copied (forks),
then derives the rows that any of these marked dirty (derive).
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

import msgspec

from runfall import ids
from runfall.events import Event
from runfall.prepared import PreparedEvents
from runfall.settings import Settings
from runfall.source import Agent, Batch
from runfall.timeline import derive, forks, intake, links, rereads, session_rows
from runfall.timeline.cache import SESSIONS_KEPT, SessionCache
from runfall.timeline.changes import Changes, StateLoader
from runfall.timeline.items import Text
from runfall.timeline.parts import unpack_parts, validated
from runfall.timeline.sorted_list import FOREVER

SESSIONS_PER_STEP = 16  # a step holds its sessions and their runs in memory


class Timeline:
    """Each step's changes must be stored, so that `loader` knows them, before the next step."""

    def __init__(
        self, loader: StateLoader, settings: Settings, live_since: int, agents: Mapping[str, Agent]
    ) -> None:
        self._cache = SessionCache(loader, settings, agents, live_since)
        self._unread: dict[tuple[str, str], set[str]] = {}  # the sessions of each stream that has more

    def fold(self, batch: Batch, now: int) -> Changes:
        cache = self._cache
        cache.begin(now, batch.reread)
        cache.step.abridged = batch.abridged
        splitter = cache.splitter(batch.agent)
        if isinstance(batch.events, PreparedEvents):
            parts = unpack_parts(batch.events.prepared.packed)
        else:
            parts = splitter.split(_valid(batch.events, cache.step.changes.refused))
        sessions = [cache.open_session(batch.agent, name) for name in parts]
        for session, (name, part) in zip(sessions, parts.items(), strict=True):
            intake.open_relatives(cache, session, part)
            if session.forgotten_until < 0:
                intake.take(cache, session, part, batch.stream)
            elif session.forgotten_until == FOREVER:
                continue
            elif later := _after(cache, _valid(batch.events, []), name, session.forgotten_until):
                intake.take(cache, session, splitter.part(name, later), batch.stream)
        self._note_progress(batch, {session.id for session in sessions})
        return self._finish_step()

    def tick(self, now: int) -> Iterator[Changes]:
        """Let time pass: silence ends turns, work goes stale, calls get stuck."""
        return self._derive_again([each for each, due in self._cache.deadlines.items() if due <= now], now)

    def revisit(self, now: int) -> Iterator[Changes]:
        """All has been read: look again at what is unfinished. Deadlines do not outlive a restart."""
        cache = self._cache
        cache.indexing = False
        session_ids = cache.loader.sessions_to_revisit(now - cache.settings.stale_after_ms)
        yield from self._derive_again(session_ids, now)
        cache.finished_kept = SESSIONS_KEPT

    def detach(self, session_ids: Collection[str], now: int) -> Changes:
        """Frees other sessions from these, which are about to be removed. Call `reset` afterwards.

        A fork shows the history that it shared with them, and a call loses its subagent.
        """
        cache = self._cache
        cache.begin(now, reread=True)
        for session in filter(None, map(cache.session, session_ids)):
            session.forgotten_until = FOREVER
            cache.step.related[session] = None
            if session.parent_id not in session_ids:
                derive.touch_launchers(cache, session)
        return self._finish_step()

    def repair(self, row_ids: Iterable[str], now: int) -> Changes:
        """Derives these rows again, after their stored values were set aside."""
        cache = self._cache
        cache.begin(now, reread=True)
        for row_id in row_ids:
            if session := cache.session(ids.session_of(row_id)):
                cache.step.related[session] = None
                dirty = cache.touch(session)
                for text in cache.loader.items(Text, [row_id]):
                    assert isinstance(text.item, Text)
                    cache.touch(session, cache.home(session, text.item)).messages[row_id] = None
                if cache.find_call(session, ids.owner_of(row_id)):  # it is one of a call's messages
                    dirty.messages[row_id] = None
                    cache.touch_call(session, ids.owner_of(row_id))
                cache.touch_call(session, row_id)
                if row_id in session.run_ids:
                    cache.touch_run(session, row_id)
        return self._finish_step()

    def next_deadline(self) -> int | None:
        return min(self._cache.deadlines.values(), default=None)

    def reset(self) -> None:
        """Drop what is in memory, because the last changes were not stored or the store was changed."""
        self._cache.clear()

    def _note_progress(self, batch: Batch, session_ids: set[str]) -> None:
        stream = (batch.agent, batch.stream)
        if batch.caught_up:
            self._touch(self._unread.pop(stream, ()))
        else:
            self._unread.setdefault(stream, set()).update(session_ids)
        self._cache.behind = set().union(*self._unread.values())

    def _derive_again(self, session_ids: Iterable[str], now: int) -> Iterator[Changes]:
        left = iter(session_ids)
        while some := list(islice(left, SESSIONS_PER_STEP)):
            self._cache.begin(now)
            self._touch(some)
            yield self._finish_step()

    def _touch(self, session_ids: Iterable[str]) -> None:
        for session_id in session_ids:
            self._cache.deadlines.pop(session_id, None)
            if session := self._cache.session(session_id):
                dirty = self._cache.touch(session)
                # Other sessions may have shown by now how long such calls usually take.
                dirty.calls.update((call.id, None) for call in session_rows.open_calls(self._cache, session))
                for call_id in list(session.facts.background):  # a restart has lost what was observed
                    if (row := self._cache.call_row(session, call_id)) and row.progress:
                        self._cache.touch_call(session, call_id)

    def _finish_step(self) -> Changes:
        cache, step = self._cache, self._cache.step
        for session in () if cache.indexing else list(step.sessions.values()):
            if session.facts.reread and session.id not in cache.behind:
                rereads.sweep(cache, session)
        links.link(cache)
        forks.dedupe(cache)
        if step.spawns:  # a call that was hidden or revealed loses or gains its subagent
            links.link(cache)
        derive.derive_dirty(cache)
        self._complete_items()
        return step.changes

    def _complete_items(self) -> None:
        """Nothing of a forgotten session is stored until it has new activity. Then all that it holds is."""
        step = self._cache.step
        items = step.changes.items
        for session in step.sessions.values():
            if session.is_forgotten:
                for item_id in [each for each in items if each.startswith(session.id)]:
                    del items[item_id]
                    step.changes.patches.pop(item_id, None)
                    step.changes.outputs.pop(ids.owner_of(item_id), None)
            elif not session.is_stored:
                items.update(session.items)
                session.is_stored = True


def _valid(events: Iterable[Event], refused: list[str]) -> Iterator[Event]:
    for event in events:
        try:
            yield validated(event)
        except msgspec.ValidationError as error:
            refused.append(f"{type(event).__name__}: {error}")


def _after(cache: SessionCache, events: Iterable[Event], session: str, ts: int) -> list[Event]:
    """A session's events after `ts`. One stamped in the future may be of any age, so it is left out."""

    def is_later(own_ts: int | None) -> bool:
        return own_ts is None or (own_ts > ts and not cache.step.is_future(own_ts))

    return [event for event in events if event.session == session and is_later(getattr(event, "ts", None))]
