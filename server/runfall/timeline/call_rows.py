"""A call's facts become its row and its two messages."""

from statistics import median

from runfall import ids
from runfall.events import Timing
from runfall.model import Background, Call, CallStatus, Message, Run
from runfall.timeline import links, tools
from runfall.timeline.evidence import Evidence, task_end
from runfall.timeline.facts import Ask, CallFacts, Ending
from runfall.timeline.records import CallRecord, Moment, RunRecord, Sample, SessionRecord
from runfall.timeline.workspace import Workspace

UNKNOWN_TOOL = "unknown"
SAMPLES_NEEDED = 3
CHILD_LEAD_MS = 5_000  # a subagent's first record can be older than the stored start of its call
TELLING_MS = 5_000  # a parent that hears of an end this soon has the better time for it
_ALWAYS_QUICK = ("read", "write", "search")


def derive(
    space: Workspace,
    session: SessionRecord,
    run: RunRecord,
    call: CallRecord,
    evidence: Evidence,
    over_at: Moment,
) -> Call:
    """`over_at` is the last time that a turn of this run certainly ended."""
    facts, first, ask, answer = call.facts, call.facts.first, call.facts.ask, call.facts.answer
    name = ask.name if ask else (answer and answer.name) or UNKNOWN_TOOL
    tool = ask or tools.describe(space.agents.get(session.facts.agent), name, None, None, None)
    end_ts = max(answer.ts, first.ts) if answer else None
    exec_ts = max(ask.ts, min(ask.exec_ts, end_ts or ask.exec_ts)) if ask and ask.exec_ts else None
    child = links.child_of(space, session, call.id) if session.facts.spawns else None
    child = child if child and child.row and call.id in child.facts.launchers else None
    return Call(
        id=call.id,
        native_id=facts.native_id,
        session_id=session.id,
        run_id=run.id,
        index=first.place,
        name=name,
        family="subagent" if call.id in session.facts.spawns else tool.family,
        mcp_server=tool.mcp_server,
        summary=ask.summary if ask else "",
        status=_status(facts, evidence, over_at),
        exit_code=answer.exit_code if answer else None,
        start_ts=first.ts,
        exec_ts=exec_ts,
        end_ts=end_ts,
        approximate=not ask or Timing.INFERRED in (ask.timing, answer and answer.timing),
        background=_background(space, facts, child, evidence),
        parent_call_id=session.id + ask.parent_id if ask and ask.parent_id else None,
        child_session_id=child.id if child else None,
    )


def _status(facts: CallFacts, evidence: Evidence, over_at: Moment) -> CallStatus:
    if facts.answer:
        return facts.answer.status
    ask = facts.first
    is_left_behind = ask.place < evidence.superseded_before or (ask.ts, ask.place) <= over_at
    is_over = is_left_behind or evidence.ending_after(ask.ts)
    return "interrupted" if facts.abandoned or is_over else "open"


def _background(
    space: Workspace, facts: CallFacts, child: SessionRecord | None, evidence: Evidence
) -> Background | None:
    answer = facts.answer
    if answer is None or answer.task is None:
        return None
    told = task_end(evidence.lineage, answer.task)
    run = _child_run(space, child, facts.first.ts) if child else None
    if run and (work := run.row) and (told is None or _knows_better(run, work, told)):
        end_ts = None if work.status == "open" else max(work.end_ts, answer.ts)
        return Background(status=work.status, end_ts=end_ts)
    if told:
        return Background(status=told.status, end_ts=max(told.ts, answer.ts))
    return Background(status="interrupted" if evidence.gone_ts >= answer.ts else "open", end_ts=None)


def _knows_better(run: RunRecord, work: Run, told: Ending) -> bool:
    """A subagent may work on after its end was told, and a parent may hear of its end long after."""
    return work.end_ts > told.ts or work.end_ts <= run.over_at[0] < told.ts - TELLING_MS


def _child_run(space: Workspace, child: SessionRecord, asked_ts: int) -> RunRecord | None:
    """The run that this call started: a subagent can be given more work later."""
    runs = child.run_order
    later = (run_id for run_id in runs if child.turns_by_id[run_id].ts >= asked_ts - CHILD_LEAD_MS)
    return space.run(child, next(later, runs[-1])) if runs else None


def is_unfinished(row: Call) -> bool:
    return row.status == "open" or (row.background is not None and row.background.status == "open")


def likeness(session: SessionRecord, ask: Ask | None) -> str | None:
    """Equal for the same call in the same project, where it can take long enough to matter."""
    if ask is None or ask.family in _ALWAYS_QUICK or ask.asks_person:
        return None
    return ids.suffix(session.facts.cwd or session.id, ask.signature)


def sample(row: Call) -> Sample | None:
    if row.end_ts is None or row.status not in ("ok", "error") or row.background:
        return None
    return Sample(row.id, row.start_ts, row.end_ts - (row.exec_ts or row.start_ts))


def usual_ms(space: Workspace, row: Call, alike: str) -> int | None:
    unstored = (sample(each.row) for each in space.step.changes.calls if each.likeness == alike and each.row)
    samples = {each.call_id: each for each in (*space.past.samples(alike), *unstored) if each}
    durations = [each.duration_ms for each in samples.values() if each.start_ts < row.start_ts]
    return round(median(durations)) if len(durations) >= SAMPLES_NEEDED else None


def input_message(row: Call, ask: Ask) -> Message:
    return Message(
        id=ids.input_id(row.id),
        session_id=row.session_id,
        run_id=row.run_id,
        index=row.index,
        role="tool_call",
        ts=row.start_ts,
        call_id=row.id,
        tool_name=row.name,
        parent_message_index=ask.reply_place,
    )


def result_message(row: Call, place: int, has_input: bool) -> Message:
    return Message(
        id=ids.result_id(row.id),
        session_id=row.session_id,
        run_id=row.run_id,
        index=max(place, row.index + has_input),
        role="tool_result",
        ts=row.end_ts or row.start_ts,
        call_id=row.id,
        tool_name=row.name,
        parent_message_index=row.index if has_input else None,
    )
