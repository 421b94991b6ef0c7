"""Merges what each feed says of a call: the better time, the fuller body and the graver status win."""

from typing import TypeVar

from msgspec.structs import replace

from runfall import ids
from runfall.events import CallAbandoned, CallBegan, CallEnded, Timing
from runfall.source import READER_VERSION
from runfall.timeline import bodies, tools
from runfall.timeline.facts import Answer, Ask, CallFacts, Launch
from runfall.timeline.records import Body, CallRecord, RunRecord, SessionRecord
from runfall.timeline.turns import place_call, regroup
from runfall.timeline.workspace import Workspace

GRAVITY = {"open": 0, "ok": 1, "error": 2, "interrupted": 3, "denied": 4}
Half = TypeVar("Half", Ask, Answer)


def began(space: Workspace, session: SessionRecord, event: CallBegan) -> None:
    content = bodies.input_body(event.input)
    name = bodies.name(event.name)
    mcp_server = event.mcp_server and bodies.name(event.mcp_server)
    tool = tools.describe(space.agents.get(session.facts.agent), name, event.input, mcp_server, event.summary)
    body = bodies.fingerprint(b"" if event.input is None else content)
    new = Ask(
        READER_VERSION,
        event.ts,
        event.timing,
        event.position,
        event.place is not None,
        name,
        tool.family,
        tool.mcp_server,
        tool.summary,
        tool.signature,
        body,
        event.exec_ts,
        event.reply_place,
        None if event.parent_key is None else ids.suffix("call", event.parent_key),
        event.asks_person,
    )
    run, call = _find_or_make(space, session, event)
    old = call.facts.ask
    ask = call.facts.ask = new if old is None else _merged_ask(old, new)
    if old is None or old.body != ask.body:
        space.set_body(ids.input_id(call.id), Body(content, tool.subject))
    elif old.reply_place != ask.reply_place:
        space.step.messages.add(ids.input_id(call.id))
    session.saw(max(event.ts, event.exec_ts or 0), spoke_at=event.position)
    _file(space, session, call, run)


def ended(space: Workspace, session: SessionRecord, event: CallEnded) -> None:
    content = None if event.result is None else bodies.text_body(event.result)
    new = Answer(
        READER_VERSION,
        event.ts,
        event.timing,
        event.position,
        event.place is not None,
        event.status,
        None if content is None else bodies.fingerprint(content),
        event.exit_code,
        event.name and bodies.name(event.name),
        event.waited,
        event.task,
    )
    run, call = _find_or_make(space, session, event)
    old = call.facts.answer
    answer = call.facts.answer = new if old is None else _merged_answer(old, new)
    if content is not None and (old is None or old.body != answer.body):
        space.set_body(ids.result_id(call.id), Body(content))
    elif old is None or old.place != answer.place:
        space.step.messages.add(ids.result_id(call.id))
    session.saw(event.ts)
    session.facts.shown = True
    _file(space, session, call, run)


def abandoned(space: Workspace, session: SessionRecord, event: CallAbandoned) -> None:
    call_id = session.id + ids.suffix("call", event.key)
    if found := space.find_call(session, call_id):
        found[1].facts.abandoned = True
        space.touch_call(session, call_id)


def _find_or_make(
    space: Workspace, session: SessionRecord, event: CallBegan | CallEnded
) -> tuple[RunRecord | None, CallRecord]:
    call_id = session.id + ids.suffix("call", event.key)
    run, call = space.find_call(session, call_id) or (None, CallRecord(call_id, CallFacts(event.key)))
    call.facts.native_id = bodies.name(event.native_id or call.facts.native_id)
    return run, call


def _file(space: Workspace, session: SessionRecord, call: CallRecord, was_in: RunRecord | None) -> None:
    place_call(space, session, call, was_in)
    ask, answer = call.facts.ask, call.facts.answer
    if answer and answer.task:
        is_subagent = call.id in session.facts.spawns or (ask is not None and ask.family == "subagent")
        launch = Launch(call.id, call.facts.first.place, is_subagent)
        if session.facts.launches.get(answer.task) != launch:
            session.facts.launches[answer.task] = launch
            regroup(space, session, launch.place, set())


def _merged_ask(old: Ask, new: Ask) -> Ask:
    if old.version != new.version:
        return _overruled(old, new)
    exec_times = [ts for ts in (old.exec_ts, new.exec_ts) if ts is not None]
    return replace(
        _best_timed(new if bodies.is_fuller(new.body, old.body) else old, old, new),
        exec_ts=min(exec_times, default=None),
        reply_place=old.reply_place or new.reply_place,
        parent_id=old.parent_id or new.parent_id,
        asks_person=old.asks_person or new.asks_person,
    )


def _merged_answer(old: Answer, new: Answer) -> Answer:
    if old.version != new.version:
        return replace(_overruled(old, new), body=new.body or old.body)
    return replace(
        _best_timed(new if bodies.is_fuller(new.body, old.body) else old, old, new),
        status=max(old.status, new.status, key=GRAVITY.__getitem__),
        exit_code=new.exit_code if old.exit_code is None else old.exit_code,
        name=old.name or new.name,
        waited=old.waited or new.waited,
        task=old.task or new.task,
    )


def _best_timed(half: Half, old: Half, new: Half) -> Half:
    timed = min(old, new, key=lambda each: (-each.timing, each.ts))
    placed = min(old, new, key=lambda each: (not each.placed, each.place))
    return replace(half, ts=timed.ts, timing=timed.timing, place=placed.place, placed=placed.placed)


def _overruled(old: Half, new: Half) -> Half:
    """A newer reader knows better, but for a time that was measured live and cannot be read again."""
    keeps_time = old.timing == Timing.MEASURED and new.timing != Timing.MEASURED
    return replace(new, ts=old.ts, timing=old.timing) if keeps_time else new
