"""Derives a call's row and its two messages."""

from statistics import median

from runfall import ids
from runfall.events import Timing
from runfall.model import Background, Call, CallStatus, Message, Progress, Run
from runfall.timeline import links, tools
from runfall.timeline.cache import SessionCache
from runfall.timeline.changes import CallChange
from runfall.timeline.evidence import Evidence, task_end
from runfall.timeline.items import Approval, CallItem, CallResult, CallStart, TaskEnd
from runfall.timeline.run import CachedRun
from runfall.timeline.session import CachedSession

UNKNOWN_TOOL = "unknown"
SAMPLES_NEEDED = 3
CHILD_LEAD_MS = 5_000  # a subagent's first record can be older than the stored start of its call
TELLING_MS = 5_000  # a parent that hears of an end this soon has the better time for it
_ALWAYS_QUICK = ("read", "write", "search")


def derive(
    cache: SessionCache, session: CachedSession, run: CachedRun, call: CallItem, evidence: Evidence
) -> Call:
    first, start, result = call.first, call.start, call.result
    name = start.name if start else (result and result.name) or UNKNOWN_TOOL
    task = result.task if result else None
    tool = start or tools.describe(cache.splitter(session.facts.agent).tool_specs, name, None, None, None)
    end_ts = max(result.ts, first.ts) if result else None
    spawn = session.spawn(call.id)
    polled = session.launch_of(start.polls, call.place) if start and start.polls else None
    child = links.child_of(cache, session, call.id) if spawn else None
    only_child = None if spawn and spawn.several else child  # one of several does not tell when all are done
    return Call(
        id=call.id,
        native_id=first.native_id or (result and result.native_id) or call.key,
        session_id=session.id,
        run_id=run.id,
        index=first.place,
        name=name,
        family="subagent" if spawn else tool.family,
        mcp_server=tool.mcp_server,
        summary=start.summary if start else "",
        command=start.command if start and not start.polls else None,
        status=result.status if result else _unanswered_status(cache, session, run, call, evidence),
        exit_code=result.exit_code if result else None,
        start_ts=first.ts,
        exec_ts=_exec_ts(call, session.approval(call.id), end_ts),
        end_ts=end_ts,
        approximate=not start or Timing.INFERRED in (start.timing, result and result.timing),
        background=_background(cache, call, only_child, evidence) if task else None,
        parent_call_id=session.id + start.parent_suffix if start and start.parent_suffix else None,
        child_session_id=child.id if child else None,
        polls_call_id=polled.id if polled else None,
    )


def _exec_ts(call: CallItem, approval: Approval | None, end_ts: int | None) -> int | None:
    if call.start is None:
        return None
    is_denied = call.result is not None and call.result.status == "denied"
    exec_ts = call.start.exec_ts or (approval.end_ts if approval and not is_denied else None)
    return max(call.start.ts, min(exec_ts, end_ts or exec_ts)) if exec_ts else None


def progress(cache: SessionCache, session: CachedSession, call_id: str) -> Progress | None:
    output, seen = session.output(call_id), cache.observations.get(call_id)
    if output is None and seen is None:
        return None
    return Progress(
        last_line=output.last_line if output else None,
        output_ts=output.ts if output else None,
        activity=(seen.activity if seen else None) or "unknown",
        detail=seen.detail if seen else None,
    )


def _unanswered_status(
    cache: SessionCache, session: CachedSession, run: CachedRun, call: CallItem, evidence: Evidence
) -> CallStatus:
    is_over = (
        ids.abandonment_id(call.id) in session.items
        or call.place < evidence.superseded_before
        or call.place <= cache.contents(session, run).index.last_certain_end[0]
        or evidence.ending_between(cache.believed(session, call.first.ts))
    )
    return "interrupted" if is_over else "open"


def _background(
    cache: SessionCache, call: CallItem, child: CachedSession | None, evidence: Evidence
) -> Background:
    assert call.result is not None
    assert call.task is not None
    launched_ts, told = call.result.ts, task_end(evidence.lineage, call.task)
    run = _child_run(cache, child, call.first.ts) if child else None
    if child and run and (work := run.row) and (told is None or _knows_better(cache, child, run, work, told)):
        end_ts = None if work.status == "open" else max(work.end_ts, launched_ts)
        return Background(status=work.status, end_ts=end_ts)
    if told:
        return Background(status=told.status, end_ts=max(told.ts, launched_ts), exit_code=told.exit_code)
    return Background(status="interrupted" if evidence.died_since(launched_ts) else "open", end_ts=None)


def _knows_better(
    cache: SessionCache, child: CachedSession, run: CachedRun, work: Run, told: TaskEnd
) -> bool:
    """A subagent may work on after its end was told, and a parent may hear of its end long after."""
    if work.end_ts > told.ts:
        return True
    if work.end_ts >= told.ts - TELLING_MS:
        return False
    return work.end_ts <= cache.contents(child, run).index.last_certain_end[1] < told.ts - TELLING_MS


def _child_run(cache: SessionCache, child: CachedSession, asked_ts: int) -> CachedRun | None:
    """The run that this call started: a subagent can be given more work later."""
    runs = child.run_order
    later = (run_id for run_id in runs if child.turn(run_id).ts >= asked_ts - CHILD_LEAD_MS)
    return cache.run(child, next(later, runs[-1])) if runs else None


def is_unfinished(row: Call) -> bool:
    return row.status == "open" or (row.background is not None and row.background.status == "open")


def signature_key(session: CachedSession, start: CallStart | None) -> str | None:
    """Equal for the same call in the same project, where it can take long enough to matter."""
    if start is None or start.family in _ALWAYS_QUICK or start.asks_person or start.polls:
        return None
    return ids.suffix(session.details.get("cwd") or session.id, start.signature)


def duration_ms(row: Call) -> int | None:
    """How long a call ran, if that says how long the same call usually takes."""
    work = row.background or row
    if (
        work.end_ts is None
        or work.status not in ("ok", "error")
        or (row.background and row.family == "subagent")
    ):
        return None
    return work.end_ts - row.start_ts - row.waiting_ms - row.queued_ms


def record(cache: SessionCache, session: CachedSession, call: CallItem, row: Call, live: bool) -> None:
    """Adds a changed row to the step's changes."""
    key = signature_key(session, call.start)
    if key and duration_ms(row) is None:
        key = None
    cache.step.changes.calls[call.id] = CallChange(call, row.run_id, row, live, key)


def usual_ms(cache: SessionCache, row: Call, key: str) -> int | None:
    samples = {call_id: (start_ts, ms) for call_id, start_ts, ms in cache.loader.durations(key)}
    for each in cache.step.changes.calls.values():
        if each.signature_key == key and each.row and (ms := duration_ms(each.row)) is not None:
            samples[each.row.id] = each.row.start_ts, ms
    durations = [ms for start_ts, ms in samples.values() if start_ts < row.start_ts]
    return round(median(durations)) if len(durations) >= SAMPLES_NEEDED else None


def input_message(row: Call, start: CallStart) -> Message:
    return Message(
        id=ids.input_id(row.id),
        session_id=row.session_id,
        run_id=row.run_id,
        index=row.index,
        role="tool_call",
        ts=row.start_ts,
        call_id=row.id,
        tool_name=row.name,
        parent_message_index=start.reply_place,
    )


def result_message(row: Call, result: CallResult, has_input: bool) -> Message:
    return Message(
        id=ids.result_id(row.id),
        session_id=row.session_id,
        run_id=row.run_id,
        index=max(result.place, row.index + has_input),
        role="tool_result",
        ts=row.end_ts or row.start_ts,
        call_id=row.id,
        tool_name=row.name,
        parent_message_index=row.index if has_input else None,
    )
