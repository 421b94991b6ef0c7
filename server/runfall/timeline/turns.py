"""Which run a thing belongs to: the one whose turn began last before its place, whenever that turns up."""

from bisect import insort_right

from runfall.timeline.facts import Text, Turn
from runfall.timeline.records import CallRecord, RunRecord, SessionRecord, turn_order
from runfall.timeline.workspace import Workspace


def begin_turn(space: Workspace, session: SessionRecord, new: Turn) -> Turn:
    """Add a turn, or merge it with the one of its id."""
    old = session.turns_by_id.get(new.id)
    if old:
        merged = (min(old.place, new.place), min(old.ts, new.ts), old.prompted or new.prompted)
        ordinal = new.ordinal if old.ordinal is None else old.ordinal
        new = Turn(new.id, old.run_id, *merged, old.task or new.task, ordinal)
        if new == old:
            return old
        session.turns.remove(old)
    displaced = {session.turn_at(new.place).run_id, new.run_id}
    insort_right(session.turns, new, key=turn_order)
    session.turns_by_id[new.id] = space.step.changes.turns[new.id] = new
    regroup(space, session, new.place, displaced)
    return new


def regroup(space: Workspace, session: SessionRecord, place: int, displaced: set[str]) -> None:
    """Decide again which turns continue a run, from `place` to the next prompt, and move what they hold."""
    first = session.turn_index(place)
    for index in range(first, len(session.turns)):
        turn = session.turns[index]
        if turn.prompted and index > first:
            break
        run_id = _continued_run(session, index) or turn.id
        if run_id != turn.run_id:
            displaced |= {turn.run_id, run_id}
            turn.run_id = run_id
            space.step.changes.turns[turn.id] = turn
    for run_id in sorted(displaced):
        _rehome(space, session, space.run(session, run_id))


def _continued_run(session: SessionRecord, index: int) -> str | None:
    turn = session.turns[index]
    launch = session.facts.launches.get(turn.task) if turn.task and not turn.prompted else None
    if launch is None or not launch.subagent or launch.place >= turn.place:
        return None
    launched_in = session.turn_index(launch.place)
    if any(between.prompted for between in session.turns[launched_in + 1 : index]):
        return None
    return session.turns[launched_in].run_id


def _rehome(space: Workspace, session: SessionRecord, run: RunRecord) -> None:
    space.touch(session, run)
    for suffix, mark in list(run.facts.marks.items()):
        if session.turn_at(mark.place).run_id != run.id and suffix != run.facts.prompt_mark:
            home = space.run_at(session, mark.place)
            home.facts.marks[suffix] = run.facts.marks.pop(suffix)
            space.touch(session, home)
            if isinstance(mark, Text):
                space.step.messages.add(session.id + suffix)
    for call in list(run.calls.values()):
        if session.turn_at(call.facts.first.place).run_id != run.id:
            place_call(space, session, call, run)


def place_call(space: Workspace, session: SessionRecord, call: CallRecord, was_in: RunRecord | None) -> None:
    home = space.run_at(session, call.facts.first.place)
    if was_in and was_in is not home:
        del was_in.calls[call.id]
        space.touch(session, was_in)
    home.calls[call.id] = space.step.calls[call.id] = call
    space.touch(session, home)


def turns_of(session: SessionRecord, run: RunRecord) -> list[Turn]:
    """The turn that began the run and those that continue it; none if its own turn continues another."""
    own = session.turns_by_id[run.id]
    if own.run_id != run.id:
        return []
    turns = [own]
    for index in range(session.turn_index(own.place) + 1, len(session.turns)):
        turn = session.turns[index]
        if turn.prompted:
            break
        if turn.run_id == run.id:
            turns.append(turn)
    return turns
