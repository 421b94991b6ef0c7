"""Derives the rows of all that a batch touched, and notes which of them changed."""

from bisect import insort

from msgspec.structs import replace

from runfall import ids
from runfall.model import Call, Message
from runfall.timeline import alerts, call_rows, run_rows, session_rows
from runfall.timeline.evidence import Evidence
from runfall.timeline.facts import Text
from runfall.timeline.records import CallRecord, MessageChange, RunRecord, SessionRecord, turn_order
from runfall.timeline.workspace import Workspace


def settle_touched(space: Workspace) -> None:
    """Subagents go first: their rows decide whether the calls above them are still at work."""
    settled: set[str] = set()
    while todo := [each for each in space.step.sessions.values() if each.id not in settled]:
        depths = {session: len(space.lineage(session)) for session in todo}
        deepest = max(depths.values())
        for session in (each for each in todo if depths[each] == deepest):
            settled.add(session.id)
            _settle_session(space, session)


def _settle_session(space: Workspace, session: SessionRecord) -> None:
    step, facts, old = space.step, session.facts, session.row
    if session.forgotten_until >= facts.last_ts:
        return
    space.deadlines.pop(session.id, None)
    facts.life_ts = max(facts.life_ts, facts.last_ts)
    evidence = Evidence.gather(space, session)
    for run in session_rows.open_runs(space, session):
        space.touch(session, run)
    runs = step.runs.get(session.id, {}).values()
    order_before = session.run_order.copy()
    for run in sorted(runs, key=lambda run: session.turns_by_id[run.id].place):
        _settle_run(space, session, run, evidence)
    _number_runs(space, session, order_before)

    session.row = session_rows.derive(space, session, evidence)
    step.changes.sessions[session] = session.row != old
    if old and old.parent_session_id != session.parent_id:
        step.changes.relinked.append(session.id)
    if session.id not in space.behind:
        alerts.update(space, session, evidence)
    _tell_parents(space, session, evidence)


def _tell_parents(space: Workspace, session: SessionRecord, evidence: Evidence) -> None:
    for parent in evidence.lineage[1:2]:
        parent.facts.life_ts = max(parent.facts.life_ts, session.facts.life_ts)
        space.touch(parent)
    for call_id in session.facts.launchers:
        if launching := space.session(ids.session_of(call_id)):
            space.touch_call(launching, call_id)


def _settle_run(space: Workspace, session: SessionRecord, run: RunRecord, evidence: Evidence) -> None:
    step, old, was_news, over_at = space.step, run.row, run.news, run.over_at
    unsettled = [
        call
        for call in run.calls.values()
        if call.id in step.calls or call.row is None or call.row.end_ts is None or call.row.background
    ]
    # Finished calls first: they say how long an open one usually takes.
    for call in sorted(unsettled, key=lambda call: call.facts.answer is None):
        row = call_rows.derive(space, session, run, call, evidence, over_at)
        _publish_call(space, session, call, row, in_live_run=was_news)

    row_now = run.row = run_rows.derive(space, session, run, evidence)
    is_open = row_now is not None and row_now.status == "open"
    if row_now:
        run.news = _is_news(space, session, was_news, row_now.end_ts, is_open=is_open)
    step.changes.runs[run] = row_now != old or run.news > was_news
    _list(session.facts.open_runs, run.id, is_open)
    if old and run.id in session.run_order:
        session.run_order.remove(run.id)
    if row_now:
        insort(session.run_order, run.id, key=lambda run_id: turn_order(session.turns_by_id[run_id]))
    elif old:
        space.remove(session, "runs", run.id)
    _publish_texts(space, session, run, every_one=(old is None) != (row_now is None), in_live_run=was_news)


def _list(members: list[str], member: str, belongs: bool) -> None:
    if belongs and member not in members:
        members.append(member)
    elif not belongs and member in members:
        members.remove(member)


def _number_runs(space: Workspace, session: SessionRecord, order_before: list[str]) -> None:
    unmoved = len(order_before) if session.run_order[: len(order_before)] == order_before else 0
    for position, run_id in enumerate(session.run_order[unmoved:], unmoved):
        if position >= len(order_before) or order_before[position] != run_id:
            run = space.run(session, run_id)
            if run.row and run.row.idx != position + 1:
                run.row = replace(run.row, idx=position + 1)
                space.step.changes.runs[run] = True


def _is_news(space: Workspace, session: SessionRecord, was_live: bool, ts: int, *, is_open: bool) -> bool:
    """Finished history is no news, and neither is a re-read. What was once news stays so until it ends."""
    if is_open:
        return was_live or ts >= space.news_since or session.id not in space.behind
    return was_live or (ts >= space.news_since and not space.step.reread)


def _publish_call(
    space: Workspace, session: SessionRecord, call: CallRecord, row: Call, *, in_live_run: bool
) -> None:
    step, old, was_news = space.step, call.row, call.news
    alike = call_rows.likeness(session, call.facts.ask)
    if alike and row.status == "open" and session.id not in space.behind:
        row.usual_ms = call_rows.usual_ms(space, row, alike)
    was_unfinished = old is not None and call_rows.is_unfinished(old)
    was_live = (was_news and was_unfinished) or (in_live_run and not step.reread)
    news = _is_news(
        space, session, was_live, row.end_ts or row.start_ts, is_open=call_rows.is_unfinished(row)
    )
    changed = row != old or (was_unfinished and news > was_news)
    call.row, call.likeness = row, alike if call_rows.sample(row) else None
    if changed:
        call.news = news
    if changed or call.id in step.calls:
        step.changes.calls[call] = changed
    # History can leave a call open in one file and end it in another.
    is_history = space.indexing and (row.end_ts or row.start_ts) < space.news_since
    if news and not is_history and row.status != "open" and (old is None or old.status == "open"):
        step.changes.finished.append((session.facts.agent, row))

    ask, answer = call.facts.ask, call.facts.answer
    is_moved = old is None or _whereabouts(old) != _whereabouts(row)
    if ask and (is_moved or ids.input_id(call.id) in step.messages):
        _publish_message(space, call_rows.input_message(row, ask), news)
    is_retimed = old is None or old.end_ts != row.end_ts
    if answer and (is_moved or is_retimed or ids.result_id(call.id) in step.messages):
        _publish_message(space, call_rows.result_message(row, answer.place, ask is not None), news)


def _whereabouts(row: Call) -> tuple[str, int, int, str]:
    return row.run_id, row.index, row.start_ts, row.name


def _publish_texts(
    space: Workspace, session: SessionRecord, run: RunRecord, *, every_one: bool, in_live_run: bool
) -> None:
    step = space.step
    for suffix, mark in run.facts.marks.items():
        if type(mark) is Text and (every_one or session.id + suffix in step.messages):
            message = Message(
                id=session.id + suffix,
                session_id=session.id,
                run_id=run.id if run.row else None,
                index=mark.place,
                role=mark.role,
                ts=mark.ts,
            )
            _publish_message(space, message, not step.reread and (in_live_run or mark.ts >= space.news_since))


def _publish_message(space: Workspace, row: Message, news: bool) -> None:
    space.step.changes.messages[row.id] = MessageChange(row, news, space.step.bodies.get(row.id))
