"""Joins a call and the subagent that it started, whichever of the two is read first."""

from msgspec.structs import replace

from runfall import ids
from runfall.timeline import placement
from runfall.timeline.cache import SessionCache
from runfall.timeline.items import Detail, Spawn
from runfall.timeline.session import SessionState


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
    """The subagent that a call started, once it has a row."""
    spawn = session.spawn(call_id)
    child = cache.session(spawn.child) if spawn and spawn.child else None
    is_linked = child and child.row and not child.is_forgotten and call_id in child.facts.launchers
    return child if is_linked else None


def _attach_marked(cache: SessionCache) -> None:
    step = cache.step
    for call_id in step.spawns:
        if session := cache.session(ids.session_of(call_id)):
            _attach(cache, session, call_id)
    step.spawns.clear()


def _attach(cache: SessionCache, session: SessionState, call_id: str) -> None:
    """Tells a child which call started it. A call that is unknown, or a fork's copy, starts nothing."""
    spawn = session.spawn(call_id)
    child = cache.session(spawn.child) if spawn and spawn.child else None
    if child is None:
        return
    call, parent_id = cache.find_call(session, call_id), child.parent_id
    if call and child not in cache.lineage(session):
        child.facts.launchers[call_id] = call.place
    else:
        child.facts.launchers.pop(call_id, None)
    cache.touch(child)
    if child.parent_id != parent_id:
        cache.step.related[child] = None
    if token := child.details.get("token"):
        cache.step.tokens.add(token)


def _match(cache: SessionCache, token: str) -> None:
    """Pairs the calls and the sessions that show one token, the nearest in time first."""
    linked = cache.linked(token)
    children = [each for each, item in linked if isinstance(item, Detail) and not _is_named(cache, each)]
    seekers = [(session, item) for session, item in linked if isinstance(item, Spawn)]
    gaps = sorted(
        (abs(_born_ts(child) - call.first.ts), spawn.id, child.id)
        for session, spawn in seekers
        if (call := cache.find_call(session, ids.owner_of(spawn.id)))
        for child in children
    )
    pairs: dict[str, str] = {}
    taken: set[str] = set()
    for _, spawn_id, child_id in gaps:
        if spawn_id not in pairs and child_id not in taken:
            pairs[spawn_id] = child_id
            taken.add(child_id)
    for session, spawn in seekers:
        if spawn.matched != pairs.get(spawn.id):
            placement.replace_session_item(cache, session, spawn, replace(spawn, matched=pairs.get(spawn.id)))


def _is_named(cache: SessionCache, child: SessionState) -> bool:
    """Whether some call's records name this session, so that it needs no token."""
    for call_id in child.facts.launchers:
        parent = cache.session(ids.session_of(call_id))
        if parent and (spawn := parent.spawn(call_id)) and spawn.named == child.id:
            return True
    return False


def _born_ts(session: SessionState) -> int:
    return session.facts.activity.created_ts or session.turns[min(1, len(session.turns) - 1)].ts
