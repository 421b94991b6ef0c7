"""Remembers the files that sessions wrote in the last minutes, and notes where two wrote the same one."""

from runfall import paths
from runfall.model import Call
from runfall.timeline.cache import SessionCache
from runfall.timeline.items import CallItem
from runfall.timeline.session import CachedSession, Overlap, Write

WINDOW_MS = 10 * 60_000
_MOST_FILES = 200  # remembered for one session, as they are stored with each of its changes


def note(cache: SessionCache, session: CachedSession, item: CallItem, row: Call) -> None:
    """Takes a call that has just succeeded. One from history counts too, as a live write may undo it."""
    ts, now = row.end_ts or row.start_ts, cache.step.now
    if not item.start or ts < now - WINDOW_MS or cache.step.is_future(ts):
        return
    write = Write(ts, row.id, session.turn(row.run_id).ts or row.start_ts)
    for path in (paths.resolved(each, session.details.get("cwd")) for each in item.start.paths):
        if paths.is_absolute(path):
            session.facts.writes[path] = max(write, session.facts.writes.pop(path, write))
            cache.step.written[session].append(path)


def update(cache: SessionCache, session: CachedSession) -> None:
    """Drops what is too old, and compares new writes with those of others. The row must be up to date."""
    facts, since = session.facts, cache.step.now - WINDOW_MS
    recent = [(path, write) for path, write in facts.writes.items() if write.ts > since]
    facts.writes = dict(recent[-_MOST_FILES:])
    facts.overlaps = {other_id: each for other_id, each in facts.overlaps.items() if each.last_ts > since}
    cache.writes[session.id] = facts.writes
    if not (written := cache.step.written.pop(session, None)):
        return
    for other_id, theirs in list(cache.writes.items()):
        if all(write.ts <= since for write in theirs.values()):
            del cache.writes[other_id]
        elif shared := [path for path in written if path in theirs and path in facts.writes]:
            _compare(cache, session, cache.session(other_id), shared)


def _compare(cache: SessionCache, one: CachedSession, other: CachedSession | None, shared: list[str]) -> None:
    if other is None or other in cache.lineage(one) or one in cache.lineage(other):
        return
    if len({each.details["gateway"] for each in (one, other) if "gateway" in each.details}) > 1:
        return  # they may be on two machines
    for path in filter(other.facts.writes.__contains__, shared):
        if any(_is_copy(cache, each, each.facts.writes[path]) for each in (one, other)):
            continue
        first, second = sorted((one, other), key=lambda each: each.facts.writes[path])
        earlier, later = first.facts.writes[path], second.facts.writes[path]
        is_news = cache.live_since <= later.ts <= earlier.ts + WINDOW_MS
        if is_news and _was_at_work(cache, first, later.run_start_ts):
            _record(one, other, path, later.ts)
            _record(other, one, path, later.ts)
            cache.touch(other)


def _is_copy(cache: SessionCache, session: CachedSession, write: Write) -> bool:
    """While a fork is being read, it may be taken for the origin, and so be credited with its edits."""
    found = cache.find(session, write.call_id, CallItem)
    return found is not None and found.is_copy


def _was_at_work(cache: SessionCache, session: CachedSession, since: int) -> bool:
    """A session that had finished before the other's run began has only handed its work on."""
    return (session.is_active and not cache.indexing) or session.facts.heard_ts > since


def _record(session: CachedSession, other: CachedSession, path: str, ts: int) -> None:
    old = session.facts.overlaps.get(other.id) or Overlap(ts, ts, (), "")
    files = tuple(dict.fromkeys((*old.paths, path)))[:_MOST_FILES]
    call_id = session.facts.writes[path].call_id
    session.facts.overlaps[other.id] = Overlap(old.first_ts, max(old.last_ts, ts), files, call_id)
