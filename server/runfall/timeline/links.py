"""Joins a call and the subagent that it started, whichever of the two is read first."""

from runfall import ids
from runfall.events import SessionSeen, Spawned
from runfall.timeline.facts import Spawn
from runfall.timeline.records import FOR_GOOD, SessionRecord
from runfall.timeline.workspace import Workspace


def spawned(space: Workspace, session: SessionRecord, event: Spawned) -> None:
    call_id = session.id + ids.suffix("call", event.key)
    spawn = session.facts.spawns.setdefault(call_id, Spawn())
    if event.token is not None and spawn.token is None:
        spawn.token = _register(space, session, event.token)
    if event.child is not None and spawn.named is None:
        child = space.open_session(session.facts.agent, event.child)
        space.touch(child)
        _point(space, session, call_id, named=child.id, matched=None)
        space.step.tokens.update(filter(None, (spawn.token, child.facts.token)))


def seen(space: Workspace, session: SessionRecord, event: SessionSeen) -> None:
    if event.token is not None:
        session.facts.token = _register(space, session, event.token)
    if event.parent is not None:
        parent = space.open_session(session.facts.agent, event.parent)
        if parent.forgotten_until == FOR_GOOD:
            session.forgotten_until = FOR_GOOD
        if session not in space.lineage(parent):
            session.facts.named_parent = parent.id
            space.touch(parent)


def _register(space: Workspace, session: SessionRecord, token: str) -> str:
    token = ids.suffix(session.facts.agent, token)
    space.step.tokens.add(token)
    space.step.changes.tokens.add((token, session.id))
    return token


def _point(
    space: Workspace, session: SessionRecord, call_id: str, *, named: str | None, matched: str | None
) -> None:
    unlink(space, session, call_id)
    spawn = session.facts.spawns[call_id]
    spawn.named, spawn.matched = named, matched
    space.touch(session)
    space.touch_call(session, call_id)


def unlink(space: Workspace, session: SessionRecord, call_id: str) -> None:
    child = child_of(space, session, call_id)
    if child and child.facts.launchers.pop(call_id, None) is not None:
        space.touch(child)


def child_of(space: Workspace, session: SessionRecord, call_id: str) -> SessionRecord | None:
    spawn = session.facts.spawns.get(call_id)
    return space.session(spawn.child) if spawn and spawn.child else None


def link_touched(space: Workspace) -> None:
    """Match the tokens that this step brought, then tell each touched call's child who started it."""
    step = space.step
    for session, call_id in _touched_spawns(space):
        if token := session.facts.spawns[call_id].token:
            step.tokens.add(token)
    for token in sorted(step.tokens):
        _match(space, token)
    for session, call_id in _touched_spawns(space):
        child = child_of(space, session, call_id)
        if child and child not in space.lineage(session):
            child.facts.launchers[call_id] = step.calls[call_id].facts.first.place
            space.touch(child)


def _touched_spawns(space: Workspace) -> list[tuple[SessionRecord, str]]:
    owners = ((space.step.sessions[ids.session_of(call_id)], call_id) for call_id in space.step.calls)
    return [(session, call_id) for session, call_id in owners if call_id in session.facts.spawns]


def _match(space: Workspace, token: str) -> None:
    unstored = (session_id for each, session_id in space.step.changes.tokens if each == token)
    session_ids = sorted({*space.past.sessions_with_token(token), *unstored})
    sessions = [session for session in map(space.session, session_ids) if session]
    named = {spawn.named for session in sessions for spawn in session.facts.spawns.values()}
    children = [session for session in sessions if session.facts.token == token and session.id not in named]
    seekers = {
        call_id: (session, found[1].facts.first.ts)
        for session in sessions
        for call_id, spawn in session.facts.spawns.items()
        if spawn.token == token and spawn.named is None and (found := space.find_call(session, call_id))
    }
    gaps = sorted(
        (abs(_born_ts(child) - ts), call_id, child.id)
        for call_id, (_, ts) in seekers.items()
        for child in children
    )
    pairs: dict[str, str] = {}
    for _, call_id, child_id in gaps:
        if call_id not in pairs and child_id not in pairs.values():
            pairs[call_id] = child_id
    for call_id, (session, _) in seekers.items():
        if session.facts.spawns[call_id].matched != pairs.get(call_id):
            _point(space, session, call_id, named=None, matched=pairs.get(call_id))


def _born_ts(session: SessionRecord) -> int:
    return session.facts.created_ts or session.turns[min(1, len(session.turns) - 1)].ts
