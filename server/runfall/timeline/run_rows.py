"""Derives a run's row from its index."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain

from runfall.model import Call, Compaction, Run
from runfall.timeline import call_rows, time_spent, waits
from runfall.timeline.cache import SessionCache
from runfall.timeline.evidence import Evidence
from runfall.timeline.items import GRAVITY, RequestFailure
from runfall.timeline.process import Pause, ProcessHistory
from runfall.timeline.run import CachedRun, RunContents
from runfall.timeline.run_index import End, RunIndex
from runfall.timeline.session import CachedSession, Ending
from runfall.timeline.sorted_list import FOREVER, tail
from runfall.timeline.time_spent import Span
from runfall.timeline.waits import CLOCK_SLACK_MS

SILENCE_MS = 10_000  # after text that may or may not end the turn
REPLY_MS = 120_000  # for a request that is made again: a reply may be recorded only once it is whole
IDLE_LEAD_MS = 2_000  # a process says "idle" before its last lines are on disk
ECHO_MS = 30_000  # an end that comes later than this after the first is not this turn's


def derive(cache: SessionCache, session: CachedSession, run: CachedRun, evidence: Evidence) -> Run | None:
    contents = cache.contents(session, run)
    index = contents.index
    if not index.turns or not (index.prompts or index.reply_times or index.calls):
        return None
    final_ends = _final_ends(index)
    ending = _ending(cache, session, index, final_ends, evidence)
    outcome = ending.status if ending else None
    is_open = outcome is None or bool(index.open_calls()) or index.has_open_subagent()
    last_times = [index.moments[-1], index.last_subagent_end(), *(end.ts for end in final_ends)]
    span = index.starts[0], max(*last_times, ending.ts if ending and ending.watched else 0)

    since = _changed_since(contents, span)
    waits_since = max(0, since - CLOCK_SLACK_MS)  # a wait can depend on what follows it this closely
    processes = [each.process for each in evidence.lineage]
    found = chain(
        waits.of_calls(index, waits_since, processes),
        waits.of_pauses(index, _pauses(session, index, waits_since, processes[:1])),
        waits.of_subagent(index, _pauses(session, index, waits_since, processes[1:])),
    )
    since = min(since, contents.waits.update(found, waits_since, None if is_open else span[1]))
    since = _split_lengths(cache, session, contents, since)
    if index.has_subagents():
        since = index.last_before(since)  # a rest begins at the last activity before it
    delegated = _delegated(index, since, is_over=outcome is not None)
    calls = (each.row for each in index.calls_since(since))
    claims = time_spent.claims(contents.waits.since(since), calls, delegated)
    time = contents.time.update(span, since, claims)
    index.changed_since = FOREVER

    turn = session.turn(run.id)
    return Run(
        id=run.id,
        session_id=session.id,
        idx=run.row.idx if run.row else 0,
        trigger="prompt" if turn.prompted else "wake",
        user_prompt=turn.prompt,
        start_ts=span[0],
        end_ts=span[1],
        status=outcome if outcome and not is_open else "open",
        error=_error(index) if outcome == "error" and not is_open else None,
        undone=session.is_undone(turn),
        call_count=len(index.calls),
        waits=contents.waits.all,
        time=time,
        delegated=contents.time.delegated,
        ongoing=time_spent.share_at(claims, span[1]) if is_open else None,
        by_person=turn.by_person,
        compactions=[Compaction(ts) for ts in index.compaction_times],
    )


def _split_lengths(cache: SessionCache, session: CachedSession, contents: RunContents, since: int) -> int:
    """Sets the parts of each call's length in which it did not run. They depend on other calls.

    Returns the time from which claims have changed: a dropped or queued call yields to others from its start.
    """
    changed_since = since
    for call in contents.index.calls_since(since):
        row = call.row
        waiting_ms = 0 if row.end_ts is None else contents.waits.ms_by_call.get(row.id, 0)
        queued_ms = waits.queued_ms(contents.index, call, contents.waits.ms_by_call)
        dropped_ts = _dropped_ts(contents.index, row)
        parts = waiting_ms, queued_ms, dropped_ts
        if (queued_ms, dropped_ts) != (row.queued_ms, row.dropped_ts):
            changed_since = min(changed_since, row.start_ts)
        if parts != (row.waiting_ms, row.queued_ms, row.dropped_ts):
            row.waiting_ms, row.queued_ms, row.dropped_ts = parts
            contents.calls[row.id].row = row
            call_rows.record(cache, session, call.item, row, contents.calls[row.id].live)
    return changed_since


def _dropped_ts(index: RunIndex, call: Call) -> int | None:
    if call.end_ts is not None or call.status == "open":
        return None
    went_on_ts = index.went_on_after(call.start_ts)
    return None if went_on_ts == FOREVER else went_on_ts


def _final_ends(index: RunIndex) -> list[End]:
    """The certain ends that no work follows. Several feeds may each report the same end."""
    ends = [end for end in tail(index.ends, index.work[-1][0]) if end.certain]
    first_ts = min((end.ts for end in ends), default=0)
    return [end for end in ends if end.ts <= first_ts + ECHO_MS]


def _ending(
    cache: SessionCache, session: CachedSession, index: RunIndex, final_ends: list[End], evidence: Evidence
) -> Ending | None:
    """How the run's last turn ended, or `None` while it goes on. Only a watched ending has a time."""
    if final_ends:
        return Ending(0, max((end.status for end in final_ends), key=GRAVITY.index))
    work_place, work_ts = index.work[-1]
    late_ends = tail(index.ends, max([work_place, *index.input_places[-1:]]))
    likely = late_ends[0].status if late_ends else None
    turn, work_ts = session.turn(index.turns[-1][2]), cache.believed(session, work_ts)
    if outside := evidence.ending_between(
        max(work_ts, cache.believed(session, turn.ts)), session.next_turn_ts(turn)
    ):
        return Ending(0, likely) if likely else outside
    if session.turn_after(turn):
        is_cut_short = bool(index.unanswered) or not (index.reply_times or index.calls)
        return Ending(0, likely or ("interrupted" if is_cut_short else "ok"))

    process = session.process
    if process.state == "idle" and process.ts >= work_ts:
        due_ts, likely = process.ts + IDLE_LEAD_MS, likely or "interrupted"
    elif likely and not (process.state == "busy" and session.id in cache.alive):
        due_ts = cache.believed(session, min(late_ends[0].ts, index.moments[-1])) + SILENCE_MS
        due_ts = max(due_ts, _retries_until(cache, session, work_place))
    else:
        return None
    if cache.step.now >= due_ts:
        return Ending(0, likely)
    cache.wake_at(session, due_ts)
    return None


def _retries_until(cache: SessionCache, session: CachedSession, work_place: int) -> int:
    """Until when silence after a failed request may be the pause before the next, or its reply."""
    place, item_id = session.failures[-1] if session.failures else (0, "")
    failure = session.items.get(item_id)
    if place < work_place or not isinstance(failure, RequestFailure):
        return 0
    failed_ts = cache.believed(session, failure.ts)
    return failed_ts + (failure.retry_ts - failure.ts + REPLY_MS if failure.retry_ts else SILENCE_MS)


def _error(index: RunIndex) -> str | None:
    return next((end.error for end in tail(index.ends, index.work[-1][0]) if end.error), None)


def _changed_since(contents: RunContents, span: Span) -> int:
    """The time before which nothing in the run has changed."""
    old_start, old_end = contents.time.span
    if span[0] != old_start:
        return 0
    return min(contents.index.changed_since, old_end, span[1])


def _pauses(
    session: CachedSession, index: RunIndex, since: int, processes: list[ProcessHistory]
) -> Iterator[Pause]:
    """The pauses of `processes` that began in one of the run's turns, and lasted until `since`."""
    for pause in (pause for process in processes for pause in tail(process.pauses, since)):
        turns = (session.turn(turn_id) for _, _, turn_id in reversed(index.turns))
        if any(turn.ts <= pause.start_ts < session.next_turn_ts(turn) for turn in turns):
            yield pause


def _delegated(index: RunIndex, since: int, *, is_over: bool) -> list[Span]:
    """The stretches after `since` in which the session's own turn was over and a subagent worked."""
    if not index.has_subagents():
        return []
    wakes = index.turn_times[max(1, bisect_right(index.turn_times, since)) :] + ([FOREVER] if is_over else [])
    rests = [(index.last_before(ts), ts) for ts in wakes]
    calls = index.subagents_since(since) if rests else []
    working = time_spent.union(
        [(call.start_ts, (call.background and call.background.end_ts) or FOREVER) for call in calls]
    )
    return [(max(start, rest), min(end, wake)) for start, end in working for rest, wake in rests]
