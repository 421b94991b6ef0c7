"""Merges one session's part of a batch into its items, and notes its activity."""

from collections.abc import Sequence

from msgspec.structs import replace

from runfall import events, ids
from runfall.events import place_at
from runfall.timeline import placement, rereads
from runfall.timeline.cache import SessionCache
from runfall.timeline.changes import Forgotten, Stored
from runfall.timeline.itemize import UNPLACED, Bodies
from runfall.timeline.items import (
    CallItem,
    Copyable,
    Detail,
    Output,
    ProcessReport,
    SessionItem,
    Sighting,
    Undo,
    merge,
)
from runfall.timeline.parts import BatchPart
from runfall.timeline.session import CachedSession
from runfall.timeline.sorted_list import FOREVER


def take(cache: SessionCache, session: CachedSession, part: BatchPart, stream: str) -> None:
    facts = session.facts
    cache.touch(session)
    for item in part.session_items:  # first, so that the other items go straight into their runs
        _merge_session_item(cache, session, item, part.bodies)
    cache.prefetch(session, [(item.id, type(item)) for item in part.copyables])
    for copyable in part.copyables:
        if found := cache.find(session, copyable.id, type(copyable)):
            _merge_copyable(cache, session, found, copyable, part.bodies)
        else:
            placement.add_copyable(cache, session, copyable)
            for message_id, fingerprint, _ in copyable.messages():
                if body := part.bodies.get((message_id, fingerprint)):
                    cache.step.bodies[message_id] = body
    cache.step.changes.patches |= part.patches
    if part.frame:
        cache.step.changes.frames[session.id] = part.frame
    _note_presence(cache, session, [event for event in part.kept_events if type(event) is events.Presence])
    _note_observations(cache, session, part)
    _note_heard(cache, session, part.times)

    if part.extent.created_ts is not None:
        cache.step.retimed[session] = None
    facts.life_ts = max(facts.life_ts, min(part.life_ts, cache.step.now))
    facts.extent.include(part.extent)
    if facts.version != cache.reader_version(facts.agent):
        rereads.note(cache, session, part, stream)


def open_relatives(cache: SessionCache, session: CachedSession, part: BatchPart) -> None:
    """Opens the sessions that the events name, as these may not have been read yet."""
    agent = session.facts.agent
    for event in part.kept_events:
        if type(event) is events.Spawned and event.child is not None:
            _open_link(cache, session, cache.open_session(agent, event.child))
        elif type(event) is events.SessionSeen:
            if event.copied_from is not None:
                cache.touch(cache.open_session(agent, event.copied_from))
            if event.parent is not None:
                _open_link(cache, cache.open_session(agent, event.parent), session)


def _open_link(cache: SessionCache, parent: CachedSession, child: CachedSession) -> None:
    """A new subagent of a session that was forgotten for good is forgotten with it."""
    cache.touch(parent)
    cache.touch(child)
    if parent.forgotten_until == FOREVER and child.row is None:
        child.forgotten_until = FOREVER
        cache.step.changes.forgotten[child.id] = Forgotten(cache.step.now, for_good=True)


def _merge_copyable(
    cache: SessionCache, session: CachedSession, found: Stored, new: Copyable, bodies: Bodies
) -> None:
    merged = (_fill_in if cache.step.abridged else merge)(found.item, new)
    if merged == found.item:
        return
    placement.replace_copyable(cache, session, found, merged)
    stored = found.item.messages()
    for message in merged.messages():
        if message not in stored and (body := bodies.get(message[:2])):
            cache.step.bodies[message[0]] = body
            cache.step.dirty[session].messages[message[0]] = None


def _fill_in(old: Copyable, new: Copyable) -> Copyable:
    """Merges as usual, but adds to another reader's item only a call's start or result that it lacks."""
    if old.version == new.version:
        return merge(old, new)
    if isinstance(old, CallItem) and isinstance(new, CallItem):
        return replace(old, start=old.start or new.start, result=old.result or new.result)
    return old


def _merge_session_item(
    cache: SessionCache, session: CachedSession, new: SessionItem, bodies: Bodies
) -> None:
    old = session.items.get(new.id)
    if isinstance(new, Detail) and _is_refused(cache, session, new):
        return
    if isinstance(new, Detail | Undo) and new.place == UNPLACED:
        old_place = old.place if isinstance(old, Detail | Undo) else UNPLACED
        if replace(new, place=old_place) == old:
            return
        new = replace(new, place=max(place_at(cache.step.now), old_place + 1))
    merged = merge(old, new) if old else new
    if merged != old:
        placement.replace_session_item(cache, session, old, merged)
        if isinstance(merged, Output):
            cache.step.changes.outputs[ids.owner_of(merged.id)] = bodies[
                merged.id, merged.body
            ].content.decode()


def _is_refused(cache: SessionCache, session: CachedSession, detail: Detail) -> bool:
    """A title from before the session was forgotten stays erased, and no session is its own ancestor."""
    if detail.name == "title":
        return UNPLACED < detail.place < place_at(session.forgotten_until + 1)
    parent = cache.session(str(detail.value)) if detail.name == "parent" else None
    return parent is not None and session in cache.lineage(parent)


def _note_presence(cache: SessionCache, session: CachedSession, reports: Sequence[events.Presence]) -> None:
    step, facts = cache.step, session.facts
    for event in reports:
        if not step.is_future(event.ts):
            _drop_future_reports(cache, session)
        if event.state not in ("gone", "unknown", "unreachable"):
            facts.life_ts = max(facts.life_ts, step.now if step.is_future(event.ts) else event.ts)
        latest = session.process.reports[-1]
        is_latest = (latest.ts, latest.state) == (event.ts, event.state)
        if is_latest and event.alive != (session.id in cache.alive):
            cache.alive ^= {session.id}
            for child in list(cache.descendants(session, FOREVER)):
                cache.touch(child)


def _note_observations(cache: SessionCache, session: CachedSession, part: BatchPart) -> None:
    for call_id, seen in part.observations.items():
        if seen.activity is None:
            cache.observations.pop(call_id, None)
        else:
            cache.observations[call_id] = seen
        cache.touch_call(session, call_id)
    if any(type(item) is Sighting for item in part.session_items):
        cache.sighted.add(session.id)
        for child in list(cache.descendants(session, FOREVER)):
            cache.touch(child)


def _drop_future_reports(cache: SessionCache, session: CachedSession) -> None:
    """After the clock has stepped back, they would outrank all that the process says from now on."""
    reports: list[ProcessReport]
    while (reports := session.process.reports) and cache.step.is_future(reports[-1].ts):
        placement.replace_session_item(cache, session, reports[-1], None)


def _note_heard(cache: SessionCache, session: CachedSession, times: list[int]) -> None:
    """A time in the future says nothing, except that a record which was just written is as old as now."""
    step, facts = cache.step, session.facts
    heard_ts = max(times)
    if step.is_future(heard_ts):
        heard_ts = max(ts for ts in times if not step.is_future(ts))
        is_just_written = session.is_stored and not (cache.indexing or session.id in cache.behind)
        if is_just_written or not (heard_ts or facts.heard_ts):
            heard_ts = step.now
    facts.heard_ts = max(facts.heard_ts, heard_ts)
