"""Joins a call and the subagents that it started, whichever is read first."""

from bisect import insort
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from runfall import ids
from runfall.timeline import placement
from runfall.timeline.cache import SessionCache
from runfall.timeline.items import Detail, Spawn
from runfall.timeline.session import CachedSession
from runfall.timeline.sorted_list import FOREVER

Calls = list[tuple[int, str]]  # when each began, and the id of its spawn
Matches = dict[str, list[str]]  # the ids of sessions, by spawn


def link(cache: SessionCache) -> None:
    """Handles the spawns and tokens that this step has marked."""
    step = cache.step
    _attach_marked(cache)
    # Tokens pair up by time, so a session whose age has changed may match another call.
    for session in step.retimed:
        step.mark_candidate(session, session.details.get("token"))
    for token in sorted(step.tokens | step.candidates.keys()):
        _match(cache, token)
    step.tokens.clear()
    step.candidates.clear()
    _attach_marked(cache)


def child_of(cache: SessionCache, session: CachedSession, call_id: str) -> CachedSession | None:
    """The first subagent that a call started, once it has a row."""
    spawn = session.spawn(call_id)
    return next(_linked(cache, call_id, spawn.children), None) if spawn else None


def active_children(cache: SessionCache, session: CachedSession, call_id: str) -> Iterator[CachedSession]:
    """The subagents that a call started and that are at work, newest first."""
    spawn = session.spawn(call_id)
    child_ids = spawn.children[::-1] if spawn else ()
    if len(child_ids) > 1:  # of a thousand, nearly all have finished, and need not be loaded
        unfinished = {*cache.loader.children(session.id, FOREVER), *cache.step.sessions}
        child_ids = tuple(filter(unfinished.__contains__, child_ids))
    return (child for child in _linked(cache, call_id, child_ids) if child.is_active)


def _linked(cache: SessionCache, call_id: str, child_ids: tuple[str, ...]) -> Iterator[CachedSession]:
    for child in map(cache.session, child_ids):
        if child and child.row and not child.is_forgotten and call_id in child.facts.launchers:
            yield child


def _attach_marked(cache: SessionCache) -> None:
    step = cache.step
    for call_id in {**step.spawns, **step.newcomers}:
        session = cache.session(ids.session_of(call_id))
        if session and (spawn := session.spawn(call_id)):
            child_ids = spawn.children if call_id in step.spawns else step.newcomers[call_id]
            _attach(cache, session, spawn, child_ids)
    step.spawns.clear()
    step.newcomers.clear()


def _attach(cache: SessionCache, session: CachedSession, spawn: Spawn, child_ids: Iterable[str]) -> None:
    """Tells each child which call started it. A call that is unknown, or a fork's copy, starts nothing."""
    call_id = ids.owner_of(spawn.id)
    call, lineage = cache.find_call(session, call_id), cache.lineage(session)
    for child in filter(None, map(cache.session, child_ids)):
        parent_id, launchers = child.parent_id, child.facts.launchers
        place = call.place if call and child not in lineage else None
        if spawn.several and launchers.get(call_id) == place and not child.facts.open_runs:
            continue  # news of the call changes nothing for those that have finished
        if place is None:
            launchers.pop(call_id, None)
        else:
            launchers[call_id] = place
        cache.touch(child)
        if child.parent_id != parent_id:
            cache.step.related[child] = None
        cache.step.mark_candidate(child, child.details.get("token"))


def _match(cache: SessionCache, token: str) -> None:
    """Pairs the calls and the sessions that show one token."""
    spawns = cache.linked(token, ending=ids.spawn_id(""))
    seekers = [(session, item) for session, item in spawns if isinstance(item, Spawn)]
    calls = sorted(
        (call.first.ts, spawn.id)
        for session, spawn in seekers
        if (call := cache.find_call(session, ids.owner_of(spawn.id)))
    )
    if not calls:
        matches = {}
    elif not any(spawn.several for _, spawn in seekers):
        matches = _pair_by_nearness(calls, _showing(cache, token))
    elif token in cache.step.tokens:
        matches = _share_by_start(cache, calls, {}, _showing(cache, token))
    else:  # the calls are as they were, so only the marked sessions can move
        marked = cache.step.candidates[token]
        kept = {spawn.id: [each for each in spawn.children if each not in marked] for _, spawn in seekers}
        children = [each for each in marked.values() if _seeks_call(cache, each, token)]
        matches = _share_by_start(cache, calls, kept, children)
    for session, spawn in seekers:
        matched = matches.get(spawn.id, [])
        new = replace(spawn, matched=next(iter(matched), None), matched_later=tuple(matched[1:]))
        if new != spawn:
            placement.replace_session_item(cache, session, spawn, new)


def _showing(cache: SessionCache, token: str) -> list[CachedSession]:
    sessions = (each for each, item in cache.linked(token) if isinstance(item, Detail))
    return [each for each in sessions if _seeks_call(cache, each, token)]


def _seeks_call(cache: SessionCache, child: CachedSession, token: str) -> bool:
    return child.details.get("token") == token and not _is_named(cache, child)


def _share_by_start(
    cache: SessionCache, calls: Calls, matches: Matches, children: list[CachedSession]
) -> Matches:
    """Adds each session to the matches of the last call that began before it, oldest first."""

    def age(child_id: str) -> tuple[int, str]:
        child = cache.session(child_id)
        return _born_ts(child) if child else 0, child_id

    for child in children:
        born_ts = _born_ts(child)
        _, spawn_id = max((call for call in calls if call[0] <= born_ts), default=calls[0])
        insort(matches.setdefault(spawn_id, []), child.id, key=age)
    return matches


def _pair_by_nearness(calls: Calls, children: list[CachedSession]) -> Matches:
    gaps = sorted(
        (abs(_born_ts(child) - call_ts), spawn_id, child.id)
        for call_ts, spawn_id in calls
        for child in children
    )
    pairs: Matches = {}
    taken: set[str] = set()
    for _, spawn_id, child_id in gaps:
        if spawn_id not in pairs and child_id not in taken:
            pairs[spawn_id] = [child_id]
            taken.add(child_id)
    return pairs


def _is_named(cache: SessionCache, child: CachedSession) -> bool:
    """Whether some call's records name this session, so that it needs no token."""
    for call_id in child.facts.launchers:
        parent = cache.session(ids.session_of(call_id))
        if parent and (spawn := parent.spawn(call_id)) and spawn.named == child.id:
            return True
    return False


def _born_ts(session: CachedSession) -> int:
    return session.facts.extent.created_ts or session.turns[min(1, len(session.turns) - 1)].ts
