"""Joins a call and the subagents that it started, whichever is read first."""

from collections.abc import Iterator

from msgspec.structs import replace

from runfall import ids
from runfall.timeline import placement
from runfall.timeline.cache import SessionCache
from runfall.timeline.items import Detail, Spawn
from runfall.timeline.session import SessionState

Calls = list[tuple[int, str]]  # when each began, and the id of its spawn
Matches = dict[str, list[str]]  # the ids of sessions, by spawn


def link(cache: SessionCache) -> None:
    """Handles the spawns and tokens that this step has marked."""
    step = cache.step
    _attach_marked(cache)
    # Tokens pair up by time, so a session whose age has changed may match another call.
    step.tokens.update(filter(None, (each.details.get("token") for each in step.retimed)))
    for token in sorted(step.tokens):
        _match(cache, token)
    step.tokens.clear()
    _attach_marked(cache)


def child_of(cache: SessionCache, session: SessionState, call_id: str) -> SessionState | None:
    """The first subagent that a call started, once it has a row."""
    spawn = session.spawn(call_id)
    return next(_linked(cache, call_id, spawn.children), None) if spawn else None


def active_children(cache: SessionCache, session: SessionState, call_id: str) -> Iterator[SessionState]:
    """The subagents that a call started and that are at work, newest first."""
    spawn = session.spawn(call_id)
    children = _linked(cache, call_id, spawn.children[::-1] if spawn else ())
    return (child for child in children if child.is_active)


def _linked(cache: SessionCache, call_id: str, child_ids: tuple[str, ...]) -> Iterator[SessionState]:
    for child in map(cache.session, child_ids):
        if child and child.row and not child.is_forgotten and call_id in child.facts.launchers:
            yield child


def _attach_marked(cache: SessionCache) -> None:
    step = cache.step
    for call_id in step.spawns:
        if session := cache.session(ids.session_of(call_id)):
            _attach(cache, session, call_id)
    step.spawns.clear()


def _attach(cache: SessionCache, session: SessionState, call_id: str) -> None:
    """Tells each child which call started it. A call that is unknown, or a fork's copy, starts nothing."""
    spawn = session.spawn(call_id)
    if spawn is None:
        return
    call, lineage = cache.find_call(session, call_id), cache.lineage(session)
    for child in filter(None, map(cache.session, spawn.children)):
        parent_id, launchers = child.parent_id, child.facts.launchers
        place = call.place if call and child not in lineage else None
        if spawn.several and launchers.get(call_id) == place and not child.facts.open_runs:
            continue  # a new sibling changes nothing for those that have finished
        if place is None:
            launchers.pop(call_id, None)
        else:
            launchers[call_id] = place
        cache.touch(child)
        if child.parent_id != parent_id:
            cache.step.related[child] = None
        if token := child.details.get("token"):
            cache.step.tokens.add(token)


def _match(cache: SessionCache, token: str) -> None:
    """Pairs the calls and the sessions that show one token."""
    linked = cache.linked(token)
    children = [each for each, item in linked if isinstance(item, Detail) and not _is_named(cache, each)]
    seekers = [(session, item) for session, item in linked if isinstance(item, Spawn)]
    calls = sorted(
        (call.first.ts, spawn.id)
        for session, spawn in seekers
        if (call := cache.find_call(session, ids.owner_of(spawn.id)))
    )
    share = _share_by_start if any(spawn.several for _, spawn in seekers) else _pair_by_nearness
    matches = share(calls, children) if calls else {}
    for session, spawn in seekers:
        matched = matches.get(spawn.id, [])
        new = replace(spawn, matched=next(iter(matched), None), matched_later=tuple(matched[1:]))
        if new != spawn:
            placement.replace_session_item(cache, session, spawn, new)


def _share_by_start(calls: Calls, children: list[SessionState]) -> Matches:
    """Gives each session to the last call that began before it."""
    matches: Matches = {}
    for born_ts, child_id in sorted((_born_ts(child), child.id) for child in children):
        _, spawn_id = max((call for call in calls if call[0] <= born_ts), default=calls[0])
        matches.setdefault(spawn_id, []).append(child_id)
    return matches


def _pair_by_nearness(calls: Calls, children: list[SessionState]) -> Matches:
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


def _is_named(cache: SessionCache, child: SessionState) -> bool:
    """Whether some call's records name this session, so that it needs no token."""
    for call_id in child.facts.launchers:
        parent = cache.session(ids.session_of(call_id))
        if parent and (spawn := parent.spawn(call_id)) and spawn.named == child.id:
            return True
    return False


def _born_ts(session: SessionState) -> int:
    return session.facts.activity.created_ts or session.turns[min(1, len(session.turns) - 1)].ts
