"""Derives the calls that a step has marked dirty, and records the changed ones with their messages."""

from runfall import ids
from runfall.model import Call
from runfall.timeline import call_rows, links, placement, session_rows, writes
from runfall.timeline.cache import SessionCache
from runfall.timeline.changes import CallChange
from runfall.timeline.evidence import Evidence, task_end
from runfall.timeline.items import CallItem
from runfall.timeline.run import CallState
from runfall.timeline.session import CachedSession
from runfall.timeline.step import Dirty

PROGRESS_MS = 1_000


def publish(cache: SessionCache, session: CachedSession, dirty: Dirty, evidence: Evidence) -> None:
    """Finished calls go first: they say how long an open one with the same signature usually takes."""
    found = [cache.find(session, call_id, CallItem) for call_id in dirty.calls]
    calls = [each.item for each in found if each and type(each.item) is CallItem]
    for call in calls:
        if call.result:
            _publish(cache, session, call, dirty, evidence)
    unanswered = {call.id: call for call in calls if not call.result}
    if signatures := {call.start.signature for call in calls if call.start and call.result}:
        for index in session_rows.open_indexes(cache, session):
            others = (index.calls[call_id].item for call_id in index.unanswered)
            unanswered |= {
                each.id: each for each in others if each.start and each.start.signature in signatures
            }
    for call in unanswered.values():
        _publish(cache, session, call, dirty, evidence)


def _publish(
    cache: SessionCache, session: CachedSession, item: CallItem, dirty: Dirty, evidence: Evidence
) -> None:
    step, run = cache.step, session.homes[item.id]
    contents = cache.contents(session, run)
    call, row = contents.calls[item.id], call_rows.derive(cache, session, run, item, evidence)
    if item.id in contents.copies:
        step.changes.calls[item.id] = CallChange(item, run.id, None, False, None)
        _publish_messages(cache, item, row, dirty, every_one=True, live=False, hidden=True)
        return
    old = call.row
    if old:  # these are set with the run's waits
        row.waiting_ms, row.queued_ms, row.dropped_ts = old.waiting_ms, old.queued_ms, old.dropped_ts
    is_unfinished = call_rows.is_unfinished(row)
    if is_unfinished:
        _add_progress(cache, session, call, row)
        key = call_rows.signature_key(session, item.start)
        if key and session.id not in cache.behind and not (row.background and row.family == "subagent"):
            row.usual_ms = call_rows.usual_ms(cache, row, key)
    else:
        _drop_progress(cache, session, item)
    contents.index.put_call(row, item, session.approval(item.id))
    if row.background or row.child_session_id or session.facts.background or session.facts.delegations:
        _note_open_work(cache, session, row)

    was_unfinished = old is not None and call_rows.is_unfinished(old)
    was_live = (call.live and was_unfinished) or (run.live and not step.reread)
    live = cache.is_live(session, was_live, row.end_ts or row.start_ts, is_open=is_unfinished)
    if row != old or (was_unfinished and live > call.live):
        call.row, call.live = row, live
        call_rows.record(cache, session, item, row, live)
    # History can leave a call open in one file and end it in another.
    is_history = cache.indexing and (row.end_ts or row.start_ts) < cache.live_since
    if live and not is_history and _has_just_ended(old, row, item, evidence):
        step.changes.finished.append((session.facts.agent, row))
    if row.family == "write" and row.status == "ok" and not (old and old.status == "ok" and old.summary):
        writes.note(cache, session, item, row)
    if old and old.end_ts != row.end_ts:
        dirty.messages[ids.result_id(item.id)] = None
    is_moved = old is None or _whereabouts(old) != _whereabouts(row)
    _publish_messages(cache, item, row, dirty, every_one=is_moved, live=live, hidden=False)


def _add_progress(cache: SessionCache, session: CachedSession, call: CallState, row: Call) -> None:
    """Holds back progress that has changed within the last second."""
    now, shown = cache.step.now, call.row.progress if call.row else None
    row.progress = call_rows.progress(cache, session, row.id)
    if row.progress == shown:
        return
    if abs(now - call.progress_ts) >= PROGRESS_MS:
        call.progress_ts = now
    else:
        row.progress = shown
        session.throttled.add(row.id)
        cache.wake_at(session, call.progress_ts + PROGRESS_MS)


def _drop_progress(cache: SessionCache, session: CachedSession, call: CallItem) -> None:
    if output := session.output(call.id):
        placement.replace_session_item(cache, session, output, None)
        cache.step.changes.outputs[call.id] = None
    cache.noticed_ts.pop(call.id, None)
    if call.result:  # without one, the command may outlive an agent that has died
        cache.observations.pop(call.id, None)


def _note_open_work(cache: SessionCache, session: CachedSession, row: Call) -> None:
    facts = session.facts
    if row.child_session_id and any(links.active_children(cache, session, row.id)):
        facts.delegations.add(row.id)
    else:
        facts.delegations.discard(row.id)
    if row.background and row.background.status == "open" and row.family != "subagent":
        facts.background.setdefault(row.id, 0)
    elif facts.background.pop(row.id, None) is not None and row.background:
        facts.background_end_ts = max(facts.background_end_ts, row.background.end_ts or 0)
    if row.polls_call_id in facts.background:
        polled_ts = facts.background[row.polls_call_id]
        facts.background[row.polls_call_id] = max(polled_ts, row.end_ts or row.start_ts)


def _has_just_ended(old: Call | None, row: Call, item: CallItem, evidence: Evidence) -> bool:
    """A command that went on in the background ends when that work does, if its outcome is known."""
    if row.background is None or row.family == "subagent" or item.task is None:
        return row.status != "open" and (old is None or old.status == "open")
    told = task_end(evidence.lineage, item.task)
    before = old.background.status if old and old.background else "open"
    return row.background.status not in ("open", before) and (told is None or told.certain)


def _whereabouts(row: Call) -> tuple[str, int, int, str]:
    return row.run_id, row.index, row.start_ts, row.name


def _publish_messages(
    cache: SessionCache, item: CallItem, row: Call, dirty: Dirty, *, every_one: bool, live: bool, hidden: bool
) -> None:
    if item.start and (every_one or ids.input_id(item.id) in dirty.messages):
        cache.step.publish(call_rows.input_message(row, item.start), live, hidden)
    if item.result and (every_one or ids.result_id(item.id) in dirty.messages):
        cache.step.publish(call_rows.result_message(row, item.result, item.start is not None), live, hidden)
