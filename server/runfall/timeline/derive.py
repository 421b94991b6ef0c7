"""Derives the rows that a step has marked dirty, and records those that have changed."""

from typing import Any

from msgspec.structs import replace

from runfall import ids
from runfall.model import Message
from runfall.timeline import alerts, publish_calls, run_rows, session_rows, turns, writes
from runfall.timeline.cache import SessionCache
from runfall.timeline.evidence import Evidence
from runfall.timeline.items import Text
from runfall.timeline.run import CachedRun
from runfall.timeline.session import CachedSession, turn_order
from runfall.timeline.step import Dirty


def derive_dirty(cache: SessionCache) -> None:
    """Subagents go first: their rows decide whether the calls above them are still at work."""
    step = cache.step
    while step.dirty:
        depths = {session: len(cache.lineage(session)) for session in step.dirty}
        deepest = max(depths.values())
        for session in (each for each, depth in depths.items() if depth == deepest):
            if session.is_forgotten:
                del step.dirty[session]
            else:
                _derive_session(cache, session)


def _derive_session(cache: SessionCache, session: CachedSession) -> None:
    step, facts, old, old_life_ts = cache.step, session.facts, session.row, session.facts.life_ts
    cache.deadlines.pop(session.id, None)
    facts.life_ts = max(facts.life_ts, facts.heard_ts)
    evidence = Evidence.gather(cache, session)
    _touch_affected(cache, session, evidence)
    dirty = step.dirty[session]
    has_changed_runs = _derive_runs(cache, session, dirty, evidence)
    del step.dirty[session]

    session.row = session_rows.derive(cache, session, evidence)
    step.changes.sessions[session] = session.row != old or step.changes.sessions.get(session, False)
    if old and session.row is None:
        cache.withdraw(session, "sessions", session.id)
    elif old and old.parent_session_id != session.parent_id:
        step.changes.relinked.append(session.id)
    if facts.writes or facts.overlaps:
        writes.update(cache, session)
    if session.id not in cache.behind:
        alerts.update(cache, session, evidence)
    for parent in evidence.lineage[1:2]:
        if parent.facts.life_ts < facts.life_ts or session.row != old or facts.life_ts != old_life_ts:
            parent.facts.life_ts = max(parent.facts.life_ts, facts.life_ts)
            cache.touch(parent)
    if has_changed_runs or session.row != old:
        touch_launchers(cache, session)


def touch_launchers(cache: SessionCache, session: CachedSession) -> None:
    for call_id in session.facts.launchers:
        if parent := cache.session(ids.session_of(call_id)):
            cache.touch_call(parent, call_id)


def _touch_affected(cache: SessionCache, session: CachedSession, evidence: Evidence) -> None:
    """Marks the open runs, and the rows that changed evidence can reopen or end."""
    facts = session.facts
    for run_id in sorted(facts.open_runs):
        cache.touch_run(session, run_id)
    while session.throttled:
        cache.touch_call(session, session.throttled.pop())
    ancestors, endings = [each.id for each in evidence.lineage[1:]], evidence.endings
    is_relinked = ancestors != facts.ancestors
    if is_relinked or endings != facts.endings or cache.touch(session).reordered:
        for call_id in cache.loader.unsettled_calls(session.id) if session.is_stored else ():
            cache.touch_call(session, call_id)
        for ending in set(endings) ^ set(facts.endings):
            for turn in session.turns_during(ending.ts):
                cache.touch_run(session, session.run_ids[turn.id])
    if is_relinked:
        for each in filter(None, map(cache.session, {*ancestors, *facts.ancestors})):
            turns.touch_paused(cache, session, each.process.pauses)
        for child in list(cache.descendants(session)):
            cache.touch(child)
    facts.ancestors, facts.endings = ancestors, endings


def _derive_runs(cache: SessionCache, session: CachedSession, dirty: Dirty, evidence: Evidence) -> bool:
    """Returns whether the row of any run has changed."""
    runs = sorted(dirty.runs.values(), key=lambda run: turn_order(session.turn(run.id)))
    for run in runs:
        contents = cache.contents(session, run)
        judged_by = evidence.superseded_before, evidence.endings, contents.index.last_certain_end
        if judged_by != contents.judged_by:
            contents.judged_by = judged_by
            dirty.calls.update(contents.index.unanswered)
    publish_calls.publish(cache, session, dirty, evidence)

    before = {run: (run.row, run.live) for run in runs}
    for run in runs:
        _derive_run(cache, session, run, dirty, evidence)
    shown = {run.id for run in runs if run.row and not before[run][0]}
    hidden = {run.id for run in runs if before[run][0] and not run.row}
    if shown or hidden or dirty.reordered:
        _number_runs(cache, session, shown, hidden, reordered=dirty.reordered)
    for message_id in dirty.messages:
        if home := session.homes.get(message_id):
            _publish_text(
                cache, session, home, message_id, in_live_run=before.get(home, (None, home.live))[1]
            )
    return any(run.row != before[run][0] for run in runs)


def _derive_run(
    cache: SessionCache, session: CachedSession, run: CachedRun, dirty: Dirty, evidence: Evidence
) -> None:
    old, was_live = run.row, run.live
    row = run.row = run_rows.derive(cache, session, run, evidence)
    is_open = row is not None and row.status == "open"
    (session.facts.open_runs.add if is_open else session.facts.open_runs.discard)(run.id)
    if row:
        run.live = cache.is_live(session, was_live, row.end_ts, is_open=is_open)
    elif old:
        cache.withdraw(session, "runs", run.id)
    if row != old or run.live > was_live:
        cache.step.changes.runs[run.id] = run
    if (old is None) != (row is None):  # a message names its run only while that is shown
        items = cache.contents(session, run).items.values()
        dirty.messages |= {item.id: None for item in items if type(item) is Text}


def _number_runs(
    cache: SessionCache, session: CachedSession, shown: set[str], hidden: set[str], *, reordered: bool
) -> None:
    def order(run_id: str) -> Any:
        return turn_order(session.turn(run_id))

    before = session.run_order
    added = sorted(shown, key=order)
    follows = bool(added) and (not before or order(before[-1]) < order(added[0]))
    if follows and not (hidden or reordered):  # as usual, and a long session's runs need no sorting
        session.run_order, first = before + added, len(before)
    else:
        session.run_order, first = sorted({*before, *shown} - hidden, key=order), 0
    for position, run_id in enumerate(session.run_order[first:], first):
        if run_id in shown or position >= len(before) or before[position] != run_id:
            run = cache.run(session, run_id)
            if run.row and run.row.idx != position + 1:
                run.row = replace(run.row, idx=position + 1)
                cache.step.changes.runs[run_id] = run


def _publish_text(
    cache: SessionCache, session: CachedSession, run: CachedRun, text_id: str, *, in_live_run: bool
) -> None:
    contents = cache.contents(session, run)
    text = contents.items[text_id]
    assert type(text) is Text
    row = Message(
        id=text.id,
        session_id=session.id,
        run_id=run.id if run.row else None,
        index=text.place,
        role=text.role,
        ts=text.ts,
        notice=text.notice,
    )
    live = not cache.step.reread and (in_live_run or text.ts >= cache.live_since)
    cache.step.publish(row, live, text_id in contents.copies)
