"""A session's facts and runs become its row, and above all its state."""

from typing import NamedTuple

from runfall import ids
from runfall.model import Call, Run, Session, SessionState, Usage
from runfall.timeline import bodies, links
from runfall.timeline.evidence import Evidence
from runfall.timeline.facts import NANODOLLARS, SessionFacts
from runfall.timeline.records import RunRecord, SessionRecord
from runfall.timeline.workspace import Workspace

TITLE_CHARS = 120
QUESTION = "input needed"


class State(NamedTuple):
    name: SessionState
    ts: int
    waiting_for: str | None = None


def derive(space: Workspace, session: SessionRecord, evidence: Evidence) -> Session | None:
    facts = session.facts
    if not facts.shown:
        return None
    first, last = (
        space.run(session, session.run_order[end]).row if session.run_order else None for end in (0, -1)
    )
    last_ts = facts.last_ts or facts.created_ts or 0
    state = _unless_stale(space, session, _state(space, session, last), evidence)
    return Session(
        id=session.id,
        native_id=facts.native_id,
        agent=facts.agent,
        key=facts.key,
        host=space.settings.host,
        parent_session_id=session.parent_id,
        parent_call_id=session.launcher_id,
        title=bodies.one_line(facts.title or _fallback_title(space, session), TITLE_CHARS) or None,
        cwd=facts.cwd,
        git_branch=facts.git_branch,
        model=facts.model,
        state=state.name,
        state_ts=state.ts,
        waiting_for=state.waiting_for,
        start_ts=first.start_ts if first else min(facts.created_ts or last_ts, last_ts),
        last_ts=last_ts,
        run_count=len(session.run_order),
        last_run_status=last.status if last else None,
        usage=_usage(facts),
    )


def open_runs(space: Workspace, session: SessionRecord) -> list[RunRecord]:
    return [space.run(session, run_id) for run_id in session.facts.open_runs]


def open_calls(space: Workspace, session: SessionRecord) -> list[Call]:
    runs = open_runs(space, session)
    return [call.row for run in runs for call in run.calls.values() if call.row and call.row.status == "open"]


def active_helpers(space: Workspace, session: SessionRecord) -> list[SessionRecord]:
    """The subagents that this session's open runs started and that are at work."""
    spawns = session.facts.spawns
    runs = open_runs(space, session) if spawns else []
    call_ids = (call_id for run in runs for call_id in run.calls if call_id in spawns)
    children = (links.child_of(space, session, call_id) for call_id in call_ids)
    return [child for child in children if child and child.row and child.row.state in ("working", "waiting")]


def _state(space: Workspace, session: SessionRecord, last: Run | None) -> State:
    facts, process = session.facts, session.facts.process
    if process.state == "waiting" and (session.id in space.alive or process.ts >= session.turns[-1].ts):
        return State("waiting", process.ts, process.waiting_for)
    runs = open_runs(space, session)
    for call in (call for run in runs for call in run.calls.values()):
        is_question = call.facts.ask is not None and call.facts.ask.asks_person
        # The process tells of an answer before the transcript does.
        if is_question and call.row and call.row.status == "open" and call.row.start_ts >= facts.waited_until:
            return State("waiting", call.row.start_ts, QUESTION)

    last_ts = last.end_ts if last else facts.last_ts or facts.created_ts or 0
    is_at_rest = process.state == "idle" and process.ts >= last_ts
    has_work = bool(last and last.status == "open") or bool(open_calls(space, session))
    if last and ((has_work and not is_at_rest) or active_helpers(space, session)):
        return State("working", max(last.start_ts, *(wait.end_ts or 0 for wait in last.waits), 0))
    if process.state == "busy" and process.ts > last_ts:
        return State("working", process.ts)
    return State("idle", last_ts)


def _unless_stale(space: Workspace, session: SessionRecord, state: State, evidence: Evidence) -> State:
    if state.name == "idle" or evidence.alive:
        return state
    due_ts = session.facts.life_ts + space.settings.stale_after_ms
    if space.step.now >= due_ts:
        return State("stale", due_ts)
    space.wake_at(session, due_ts)
    return state


def _fallback_title(space: Workspace, session: SessionRecord) -> str:
    if (call_id := session.launcher_id) and (parent := space.session(ids.session_of(call_id))):
        found = space.find_call(parent, call_id)
        if found and (ask := found[1].facts.ask) and ask.summary:
            return ask.summary
    prompted = (run_id for run_id in session.run_order if session.turns_by_id[run_id].prompted)
    return next((space.run(session, run_id).facts.prompt for run_id in prompted), "")


def _usage(facts: SessionFacts) -> Usage:
    tokens = facts.tokens
    return Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cost_usd=tokens.nanodollars / NANODOLLARS if tokens.priced else facts.cost_usd,
    )
