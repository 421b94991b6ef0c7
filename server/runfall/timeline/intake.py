"""Merges one event into the facts. Every merge gives the same result in any order and when repeated."""

import re
from collections.abc import Callable
from typing import Any

from runfall import events, ids
from runfall.events import place_at
from runfall.model import PROMPT_CHARS, Role
from runfall.source import READER_VERSION
from runfall.timeline import bodies, call_intake, links
from runfall.timeline.facts import NANODOLLARS, End, Ending, Pause, Process, Spend, Text, Tokens, Turn
from runfall.timeline.records import Body, RunRecord, SessionRecord
from runfall.timeline.turns import begin_turn
from runfall.timeline.workspace import Workspace

# What decoders put in a text to stand for an attachment.
_ATTACHMENT = re.compile(r"^\[(?:image|document|file): .*\]$\n?", re.MULTILINE)
_DESCRIPTIVE = ("native_id", "key", "title", "cwd", "git_branch", "model", "cost_usd")


def take(space: Workspace, session: SessionRecord, event: events.Event) -> None:
    if getattr(event, "ts", session.forgotten_until + 1) > session.forgotten_until:
        space.touch(session)
        MERGES[type(event)](space, session, event)


def _seen(space: Workspace, session: SessionRecord, event: events.SessionSeen) -> None:
    facts = session.facts
    for name in _DESCRIPTIVE:
        if (value := getattr(event, name)) is not None:
            setattr(facts, name, bodies.name(value) if isinstance(value, str) else value)
    if event.created_ts is not None:
        facts.created_ts = min(event.created_ts, facts.created_ts or event.created_ts)
    facts.last_ts = max(facts.last_ts, event.updated_ts or 0)
    if event.copied_from is not None:
        origin = space.open_session(facts.agent, event.copied_from)
        if origin is not session and origin.id not in facts.copied_from:
            facts.copied_from.append(origin.id)
            facts.kin.setdefault(origin.id, False)
            origin.facts.kin.setdefault(session.id, False)
            space.touch(origin)
    links.seen(space, session, event)
    facts.shown |= event.listed and facts.last_ts > session.forgotten_until


def _prompted(space: Workspace, session: SessionRecord, event: events.Prompted) -> None:
    turn_id = session.id + ids.suffix("turn", event.key)
    turn = begin_turn(
        space, session, Turn(turn_id, turn_id, event.position, event.ts, True, None, event.ordinal)
    )
    run = space.run(session, turn_id)
    run.facts.prompt_ts, run.facts.prompt_mark = turn.ts, ids.suffix("text", event.key)
    if _merge_text(space, session, run, event, "user"):
        run.facts.prompt = (_ATTACHMENT.sub("", event.text).strip() or event.text.strip())[:PROMPT_CHARS]
    session.facts.shown = True
    space.step.prompts.append(turn)


def _woke(space: Workspace, session: SessionRecord, event: events.Woke) -> None:
    turn_id = session.id + ids.suffix("turn", event.key)
    begin_turn(space, session, Turn(turn_id, turn_id, event.position, event.ts, False, event.task))


def _said(space: Workspace, session: SessionRecord, event: events.Said) -> None:
    _merge_text(space, session, space.run_at(session, event.position), event, event.role)


def _merge_text(
    space: Workspace, session: SessionRecord, run: RunRecord, event: events.Said | events.Prompted, role: Role
) -> bool:
    """Returns whether its text is now the one kept."""
    suffix = ids.suffix("text", event.key)
    content = bodies.text_body(event.text)
    body = bodies.fingerprint(content)
    new = Text(event.position, event.ts, READER_VERSION, role, body)
    old = run.facts.marks.get(suffix)
    if not isinstance(old, Text):
        old = None
    elif old.version == READER_VERSION:
        fuller = body if bodies.is_fuller(body, old.body) else old.body
        new = Text(min(old.place, new.place), min(old.ts, new.ts), READER_VERSION, old.role, fuller)
    run.facts.marks[suffix] = new
    space.touch(session, run)
    if old is None or (old.body, old.role) != (new.body, new.role):
        space.set_body(session.id + suffix, Body(content))
    elif (old.place, old.ts) != (new.place, new.ts):
        space.step.messages.add(session.id + suffix)
    session.saw(event.ts, spoke_at=new.place if role in ("assistant", "thinking") else None)
    return new.body == body


def _turn_ended(space: Workspace, session: SessionRecord, event: events.TurnEnded) -> None:
    run = space.run_at(session, event.position)
    suffix = ids.suffix("end", f"{event.key} {event.status} {event.certain}")
    old = run.facts.marks.get(suffix)
    if old is None or old.place < event.position:
        run.facts.marks[suffix] = End(event.position, event.ts, READER_VERSION, event.status, event.certain)
        space.touch(session, run)
    session.saw(event.ts)


def _spent(space: Workspace, session: SessionRecord, event: events.Spent) -> None:
    tokens = Tokens(
        event.output_tokens,
        event.input_tokens,
        event.cache_read_tokens,
        event.cache_write_tokens,
        round((event.cost_usd or 0) * NANODOLLARS),
        int(event.cost_usd is not None),
    )
    run = space.run_at(session, event.position)
    suffix = ids.suffix("spend", event.key)
    old = run.facts.marks.get(suffix)
    if isinstance(old, Spend):
        if old.version == READER_VERSION and old.tokens >= tokens:
            return
        session.facts.tokens = session.facts.tokens.plus(old.tokens, -1)
    run.facts.marks[suffix] = Spend(event.position, event.ts, READER_VERSION, tokens)
    session.facts.tokens = session.facts.tokens.plus(tokens)
    space.touch(session, run)


def _task_ended(space: Workspace, session: SessionRecord, event: events.TaskEnded) -> None:
    old = session.facts.task_ends.get(event.task)
    if old and old.ts <= event.ts:
        return
    session.facts.task_ends[event.task] = Ending(event.ts, event.status)
    owners = [session] if event.task in session.facts.launches else space.descendants(session)
    for owner in owners:
        if launch := owner.facts.launches.get(event.task):
            space.touch_call(owner, launch.call_id)


def _undone(space: Workspace, session: SessionRecord, event: events.Undone) -> None:
    run_id = session.id + ids.suffix("turn", event.key)
    run = space.run(session, run_id)
    run.facts.undone = event.undone
    if run_id in session.turns_by_id:
        space.touch(session, run)
    else:
        space.step.changes.runs[run] = False  # kept for when its prompt turns up


def _rewound(space: Workspace, session: SessionRecord, event: events.Rewound) -> None:
    if (event.ordinal, event.ts) not in session.facts.rewinds:
        session.facts.rewinds.append((event.ordinal, event.ts))
        for turn in filter(session.was_rewound, session.turns):
            space.touch(session, space.run(session, turn.run_id))


def _presence(space: Workspace, session: SessionRecord, event: events.Presence) -> None:
    facts, old = session.facts, session.facts.process
    new = Process(event.ts, event.state, event.waiting_for and bodies.name(event.waiting_for))
    if new == old and event.alive == (session.id in space.alive):
        return
    if event.alive:
        space.alive.add(session.id)
    else:
        space.alive.discard(session.id)
    if (old.state, old.waiting_for) != (new.state, new.waiting_for) or new.state == "gone":
        _change_pause(space, session, old, new)
        facts.process = new
    if new.state == "gone":
        facts.gone_ts = max(facts.gone_ts, new.ts)
    elif new.state != "unknown":
        facts.life_ts = max(facts.life_ts, new.ts)
    for child in space.descendants(session, unfinished=True):
        space.touch(child)


def _change_pause(space: Workspace, session: SessionRecord, old: Process, new: Process) -> None:
    if old.state == "waiting":
        session.facts.waited_until = max(session.facts.waited_until, new.ts)
        _set_pause(space, session, old.ts, max(old.ts, new.ts))
    if new.state == "waiting":
        _set_pause(space, session, new.ts, None)


def _set_pause(space: Workspace, session: SessionRecord, ts: int, end_ts: int | None) -> None:
    place = place_at(ts, events.PLACES_PER_MS)
    run = space.run_at(session, place)
    run.facts.marks[ids.suffix("pause", str(ts))] = Pause(place, ts, READER_VERSION, end_ts)
    space.touch(session, run)


MERGES: dict[type[events.Event], Callable[[Workspace, SessionRecord, Any], None]] = {
    events.SessionSeen: _seen,
    events.Prompted: _prompted,
    events.Woke: _woke,
    events.Said: _said,
    events.TurnEnded: _turn_ended,
    events.Spent: _spent,
    events.CallBegan: call_intake.began,
    events.CallEnded: call_intake.ended,
    events.CallAbandoned: call_intake.abandoned,
    events.TaskEnded: _task_ended,
    events.Spawned: links.spawned,
    events.Undone: _undone,
    events.Rewound: _rewound,
    events.Presence: _presence,
}
