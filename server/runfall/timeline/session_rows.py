"""Derives a session's row, and above all its state."""

import shlex
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from msgspec.json import Decoder
from msgspec.structs import replace

from runfall import ids
from runfall.guard import guarded
from runfall.model import Call, Context, Process, Quota, Run, Session, SessionState, Usage
from runfall.timeline import bodies, links
from runfall.timeline.cache import SessionCache
from runfall.timeline.evidence import Evidence
from runfall.timeline.items import NANODOLLARS
from runfall.timeline.run_index import IndexedCall, RunIndex
from runfall.timeline.session import CachedSession

TITLE_CHARS = 120
QUESTION = "input needed"
APPROVAL = "approval needed"

_decode_quota = Decoder(list[Quota]).decode


class State(NamedTuple):
    name: SessionState
    ts: int
    waiting_for: str | None = None


def derive(cache: SessionCache, session: CachedSession, evidence: Evidence) -> Session | None:
    facts, details, order = session.facts, session.details, session.run_order
    if not facts.extent.shown:
        return None
    first, last = (cache.run(session, order[end]).row if order else None for end in (0, -1))
    last_ts = _last_ts(cache, session)
    state = _unless_stale(cache, session, _state(cache, session, last, last_ts), evidence)
    agent, process = cache.agents.get(facts.agent), session.process
    is_unreachable = process.state == "unreachable" and process.ts >= facts.heard_ts
    if is_unreachable and state.name in ("working", "waiting"):
        state = State("stale", process.ts)
    row = Session(
        id=session.id,
        native_id=details.get("native_id", facts.native_id),
        agent=facts.agent,
        key=details.get("key"),
        host=cache.settings.host,
        parent_session_id=session.parent_id,
        parent_call_id=session.launcher_id,
        title=bodies.one_line(details.get("title") or _fallback_title(cache, session), TITLE_CHARS) or None,
        phase=details.get("phase"),
        cwd=details.get("cwd"),
        git_branch=details.get("git_branch"),
        model=details.get("model"),
        state=state.name,
        state_ts=state.ts,
        waiting_for=state.waiting_for,
        start_ts=first.start_ts if first else min(facts.extent.created_ts or last_ts, last_ts),
        last_ts=last_ts,
        run_count=len(order),
        last_run_status=last.status if last else None,
        usage=_usage(session),
        context=_context(session),
        quota=_decode_quota(details["quota"]) if "quota" in details else None,
        records_waiting=bool(details.get("records_waiting", agent is not None and agent.records_waiting)),
        gateway=details.get("gateway"),
        unread=bool(details.get("unread")) and not order,
        process=_process(cache, session),
        unreachable=(process.waiting_for or "It is unreachable") if is_unreachable else None,
    )
    row.resume_command = _resume_command(cache, row)
    return row


def open_indexes(cache: SessionCache, session: CachedSession) -> list[RunIndex]:
    """The indexes of the session's open runs."""
    return [
        cache.contents(session, cache.run(session, each)).index for each in sorted(session.facts.open_runs)
    ]


def open_calls(cache: SessionCache, session: CachedSession) -> list[Call]:
    return [call for index in open_indexes(cache, session) for call in index.open_calls()]


def active_subagents(cache: SessionCache, session: CachedSession) -> Iterator[CachedSession]:
    """The subagents that this session's open runs started and that are at work."""
    indexes = open_indexes(cache, session) if session.facts.delegations else []
    for call_id in session.facts.delegations:
        if any(call_id in index.calls for index in indexes):
            yield from links.active_children(cache, session, call_id)


def _last_ts(cache: SessionCache, session: CachedSession) -> int:
    extent = session.facts.extent
    if cache.step.is_future(extent.last_ts) and extent.latest[1]:
        return extent.latest[1]
    return extent.last_ts or extent.created_ts or 0


def _state(cache: SessionCache, session: CachedSession, last: Run | None, last_ts: int) -> State:
    process = session.process
    if process.state == "waiting" and (session.id in cache.alive or process.ts >= session.turns[-1].ts):
        return State("waiting", process.ts, process.waiting_for)
    if asked := call_awaiting_person(cache, session):
        approval = session.approval(asked.id)
        return (
            State("waiting", max(asked.start_ts, approval.ts), APPROVAL)
            if approval
            else State("waiting", asked.start_ts, QUESTION)
        )

    if last and not cache.step.is_future(last.end_ts):
        last_ts = last.end_ts
    is_at_rest = process.state == "idle" and process.ts >= last_ts
    has_work = bool(last and last.status == "open") or bool(open_calls(cache, session))
    if last and ((has_work and not is_at_rest) or any(active_subagents(cache, session))):
        waited_until = max(filter(None, map(attrgetter("end_ts"), last.waits)), default=0)
        return State("working", max(last.start_ts, waited_until))
    if process.state == "busy" and process.ts > last_ts:
        return State("working", process.ts)
    return State("idle", last_ts)


def call_awaiting_person(cache: SessionCache, session: CachedSession) -> Call | None:
    """The first call that is known to wait for an approval or an answer."""

    def is_waiting(call: IndexedCall) -> bool:
        if call.approval:
            return call.approval.end_ts is None
        # The process tells of an answer before the transcript does.
        is_question = call.item.start is not None and call.item.start.asks_person
        return is_question and call.row.start_ts >= session.process.waited_until

    indexes = open_indexes(cache, session)
    waiting = (call for index in indexes for call in index.open_calls() if is_waiting(index.calls[call.id]))
    calls = chain(waiting, _deferred_calls(cache, session))
    return min(calls, key=attrgetter("index", "start_ts", "id"), default=None)


def _deferred_calls(cache: SessionCache, session: CachedSession) -> Iterator[Call]:
    """Calls of the last turn that returned at once, and whose background work starts when it is approved."""
    for call_id in session.facts.background:
        approval = session.approval(call_id)
        call = cache.call_row(session, call_id) if approval and approval.end_ts is None else None
        if approval and call and call.index >= session.turns[-1].place and approval.ts >= (call.end_ts or 0):
            yield call


def _process(cache: SessionCache, session: CachedSession) -> Process | None:
    """A process that was alive before runfall restarted is unknown until it is seen again."""
    process = session.sighting.process if session.sighting else None
    is_unconfirmed = process and process.alive and session.id not in cache.sighted
    return replace(process, alive=None) if process and is_unconfirmed else process


def _resume_command(cache: SessionCache, row: Session) -> str | None:
    """A person pastes this into a shell, and its words come from a transcript."""
    agent = cache.agents.get(row.agent)
    is_option = row.native_id.startswith("-") or (row.key or "").startswith("-")
    command = ""
    if agent and not row.parent_session_id and not is_option:
        with guarded(f"The resume function of {agent.label}"):
            command = shlex.join(agent.resume(row))
    if not command:
        return None
    if row.cwd and row.cwd.startswith("/"):
        command = f"cd {shlex.quote(row.cwd)} && {command}"
    # Quotes do not stop a terminal from acting on a control character, nor fish on a backslash.
    return command if command.isprintable() and "\\" not in command else None


def _unless_stale(cache: SessionCache, session: CachedSession, state: State, evidence: Evidence) -> State:
    if state.name == "idle" or evidence.alive:
        return state
    due_ts = session.facts.life_ts + cache.settings.stale_after_ms
    if cache.step.now >= due_ts:
        return State("stale", due_ts)
    cache.wake_at(session, due_ts)
    return state


def _fallback_title(cache: SessionCache, session: CachedSession) -> str:
    if (call_id := session.launcher_id) and (parent := cache.session(ids.session_of(call_id))):
        call = cache.find_call(parent, call_id)
        spawn = parent.spawn(call_id)
        if call and call.start and call.start.summary and not (spawn and spawn.several):
            return call.start.summary
    return next((turn.prompt for turn in map(session.turn, session.run_order) if turn.prompted), "")


def _context(session: CachedSession) -> Context | None:
    _, tokens = session.facts.extent.context
    window = int(session.details.get("context_window", 0))
    return Context(tokens=tokens, window=window or None) if tokens else None


def _usage(session: CachedSession) -> Usage:
    tokens = session.facts.tokens
    return Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cost_usd=tokens.nanodollars / NANODOLLARS if tokens.priced else session.details.get("cost_usd"),
    )
