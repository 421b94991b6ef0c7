"""History that a fork copied counts once.

Every session folds all that it reads. Then, of the sessions that know a thing, the one with the best claim
keeps it, and the others only note that they have seen it. So the order of reading does not matter.
"""

from functools import cmp_to_key

from runfall import ids
from runfall.timeline import links
from runfall.timeline.facts import Spend, Text
from runfall.timeline.records import CallRecord, RunRecord, SessionRecord
from runfall.timeline.turns import turns_of
from runfall.timeline.workspace import PRELUDE, Workspace

Member = tuple[SessionRecord, RunRecord]


def share_out(space: Workspace) -> None:
    _find_kin(space)
    for session in [each for each in space.step.sessions.values() if each.facts.kin]:
        kin = [other for other in map(space.session, session.facts.kin) if other]
        for other in kin:
            _update_claim(space, session, other)
        for run in list(space.step.runs.get(session.id, {}).values()):
            twins = [(other, twin) for other in kin for twin in _twins(space, session, run, other)]
            if twins:
                _share(space, [(session, run), *twins])


def _find_kin(space: Workspace) -> None:
    """Two sessions are kin if they have the same prompt: its key, its time and its text."""
    prompts: dict[tuple[int, str], list[str]] = {}
    for turn in space.step.prompts:
        prompts.setdefault((turn.ts, ids.suffix_of(turn.id)), []).append(turn.id)
    for (ts, suffix), unstored in prompts.items():
        stored = (run_id for run_id in space.past.runs_started_at(ts) if run_id.endswith(suffix))
        session_ids = sorted({ids.session_of(run_id) for run_id in (*stored, *unstored)})
        if len(session_ids) < 2:
            continue
        sessions = [each for each in map(space.session, session_ids) if each and not each.parent_id]
        alike: dict[tuple[str, str], set[str]] = {}
        for session in sessions:
            prompt = space.run(session, session.id + suffix).facts.prompt
            alike.setdefault((session.facts.agent, prompt), set()).update((session.id, *session.facts.kin))
        for family in alike.values():
            _make_kin(space, family)


def _make_kin(space: Workspace, family: set[str]) -> None:
    for session in filter(None, map(space.session, sorted(family))):
        for other_id in sorted(family - {session.id} - session.facts.kin.keys()):
            session.facts.kin[other_id] = False
            space.touch(session)


def _update_claim(space: Workspace, session: SessionRecord, other: SessionRecord) -> None:
    yields = _claim(session, other) > _claim(other, session)
    if (session.facts.kin[other.id], other.facts.kin.get(session.id)) != (yields, not yields):
        session.facts.kin[other.id], other.facts.kin[session.id] = yields, not yields
        space.touch(other)
        for turn in session.turns:
            if other.id + ids.suffix_of(turn.id) in other.turns_by_id:
                space.touch(session, space.run(session, turn.run_id))


def _claim(session: SessionRecord, other: SessionRecord) -> tuple[bool, int, int, str]:
    """The lower one is the better: not named as a copy, created first, the first to go its own way."""
    own_turns = (turn for turn in session.turns if other.id + ids.suffix_of(turn.id) not in other.turns_by_id)
    return (
        other.id in session.facts.copied_from,
        session.facts.created_ts or 0,
        next((turn.ts for turn in own_turns), 0),
        session.id,
    )


def _twins(space: Workspace, session: SessionRecord, run: RunRecord, other: SessionRecord) -> list[RunRecord]:
    """The runs of `other` that may hold the same things. A copy can begin in the middle of a run."""
    twin_ids = {other.id + PRELUDE}
    for turn in turns_of(session, run):
        if twin := other.turns_by_id.get(other.id + ids.suffix_of(turn.id)):
            twin_ids.add(twin.run_id)
    if run.id == session.id + PRELUDE:
        places = [mark.place for mark in run.facts.marks.values()]
        places += [call.facts.first.place for call in run.calls.values()]
        twin_ids.update(other.turn_at(place).run_id for place in places)
    return [space.run(other, run_id) for run_id in sorted(twin_ids)]


def _by_claim(one: Member, other: Member) -> int:
    return 1 if one[0].facts.kin.get(other[0].id) else -1


def _share(space: Workspace, members: list[Member]) -> None:
    members.sort(key=cmp_to_key(_by_claim))
    owners: dict[str, Member] = {}
    for member in members:
        session, run = member
        held = [*run.facts.marks, *map(ids.suffix_of, run.calls)]
        for suffix in held:
            owner = owners.setdefault(suffix, member)
            if owner[0] is not session:
                _hand_over(space, suffix, member, owner)
        for suffix in run.facts.copied:
            owners.setdefault(suffix, member)


def _hand_over(space: Workspace, suffix: str, giver: Member, owner: Member) -> None:
    (session, run), (owner_session, owner_run) = giver, owner
    owner_lacks_it = suffix not in owner_run.facts.marks and owner_session.id + suffix not in owner_run.calls
    if owner_lacks_it:
        owner_run.facts.copied.remove(suffix)
        space.touch(owner_session, owner_run)
    if suffix not in run.facts.copied:
        run.facts.copied.append(suffix)
    space.touch(session, run)
    move = _move_mark if suffix in run.facts.marks else _move_call
    for message_suffix in move(space, suffix, giver, owner if owner_lacks_it else None):
        message_id, moved_id = session.id + message_suffix, owner_session.id + message_suffix
        if owner_lacks_it and (body := space.body(message_id)):
            space.set_body(moved_id, body)
        space.remove(session, "messages", message_id)


def _move_mark(space: Workspace, suffix: str, giver: Member, taker: Member | None) -> list[str]:
    """Returns the suffixes of the messages that go with it."""
    mark = giver[1].facts.marks.pop(suffix)
    if taker:
        taker[1].facts.marks[suffix] = mark
    if isinstance(mark, Spend):
        giver[0].facts.tokens = giver[0].facts.tokens.plus(mark.tokens, -1)
        if taker:
            taker[0].facts.tokens = taker[0].facts.tokens.plus(mark.tokens)
    return [suffix] if isinstance(mark, Text) else []


def _move_call(space: Workspace, suffix: str, giver: Member, taker: Member | None) -> list[str]:
    session, run = giver
    call = run.calls.pop(session.id + suffix)
    space.step.calls.pop(call.id, None)
    links.unlink(space, session, call.id)
    space.remove(session, "calls", call.id)
    if taker:
        moved = CallRecord(taker[0].id + suffix, call.facts)
        taker[1].calls[moved.id] = space.step.calls[moved.id] = moved
    if (spawn := session.facts.spawns.get(call.id)) and spawn.token:
        space.step.tokens.add(spawn.token)
    return [ids.input_id(suffix), ids.result_id(suffix)]
