"""Turns a session's facts into items. Each has the id that the same event gives, so a re-read replaces it."""

from collections.abc import Collection, Iterator
from functools import reduce
from operator import attrgetter

from msgspec.structs import asdict, replace

from runfall import commands, ids
from runfall.events import place_at
from runfall.model import Family
from runfall.store.format1 import facts
from runfall.store.format1.facts import READER_VERSION, UNKNOWN_BODY
from runfall.store.format1.old_session import OldSession
from runfall.timeline import items
from runfall.timeline.items import Item
from runfall.timeline.session import Extent, SessionFacts

FIRST_PLACE = 0  # for what had no place: anything that is read later outranks it


def items_of(session: OldSession) -> Iterator[Item]:
    yield from _details(session)
    yield from _links(session)
    yield from _turns(session)
    yield from _marks(session)
    yield from _calls(session)
    yield from _process_reports(session)


def session_facts(old: facts.SessionFacts, found: Collection[Item], now: int) -> SessionFacts:
    moments = [(each.place, each.ts) for item in found for each in _records(item)]
    times = (old.last_ts, *(ts for _, ts in moments))
    heard_ts = max((ts for ts in times if ts <= now), default=now)
    requests = (item.tokens for item in found if isinstance(item, items.Request))
    latest = max(moments, default=(0, 0))
    return SessionFacts(
        old.agent,
        old.native_id,
        READER_VERSION,
        extent=Extent(old.created_ts, old.last_ts, latest, old.spoke_place, old.shown),
        tokens=reduce(items.Tokens.plus, requests, items.Tokens()),
        heard_ts=heard_ts,
        life_ts=old.life_ts if old.life_ts <= now else heard_ts,
        launchers=old.launchers,
    )


def _records(item: Item) -> Iterator[items.Text | items.TurnEnd | items.CallPart]:
    """The parts of an item that count as activity."""
    if isinstance(item, items.CallItem):
        yield from (part for part in (item.start, item.result) if part)
    elif isinstance(item, items.Text | items.TurnEnd):
        yield item


def _details(session: OldSession) -> Iterator[Item]:
    old = session.facts
    values: dict[items.DetailName, str | float | None] = {
        "key": old.key,
        "title": old.title,
        "cwd": old.cwd,
        "git_branch": old.git_branch,
        "model": old.model,
        "cost_usd": old.cost_usd,
        "parent": old.named_parent,
        "token": old.token,
    }
    for name, value in values.items():
        if value is not None:
            yield items.Detail(_id(session, "detail", name), READER_VERSION, FIRST_PLACE, name, value)


def _links(session: OldSession) -> Iterator[Item]:
    for origin_id in session.facts.copied_from:
        yield items.Origin(_id(session, "origin", origin_id), READER_VERSION, origin_id)
    for call_id, spawn in session.facts.spawns.items():
        yield items.Spawn(ids.spawn_id(call_id), READER_VERSION, spawn.named, spawn.token, spawn.matched)
    for task, end in session.facts.task_ends.items():
        yield items.TaskEnd(_id(session, "task", task), READER_VERSION, task, end.ts, end.status)


def _turns(session: OldSession) -> Iterator[Item]:
    for turn in session.turns:
        run = session.runs.get(turn.id) or facts.RunFacts()
        text = run.marks.get(run.prompt_mark or "")
        body = text.body if isinstance(text, facts.Text) else UNKNOWN_BODY
        task = turn.task if turn.run_id != turn.id else None  # a turn that began a run must keep it
        start = (turn.place, turn.ts, turn.prompted, task, turn.ordinal)
        yield items.Turn(turn.id, READER_VERSION, *start, run.prompt, body)
    for run_id, run in session.runs.items():
        if run.undone:
            yield items.Undo(ids.undo_id(run_id), READER_VERSION, FIRST_PLACE, True)
    for ordinal, ts in session.facts.rewinds:
        yield items.Rewind(_id(session, "rewind", f"{ordinal} {ts}"), READER_VERSION, ordinal, ts)


def _marks(session: OldSession) -> Iterator[Item]:
    """Format 1 kept a key once for each run that it was reported in. Those become one item."""
    merged: dict[str, Item] = {}
    turns = {turn.id: turn for turn in session.turns}
    for run_id, run in session.runs.items():
        for suffix, mark in run.marks.items():
            prompted = turns.get(run_id) if suffix == run.prompt_mark else None
            if item := _mark(session.id + suffix, mark, prompted):
                merged[item.id] = _merged(merged[item.id], item) if item.id in merged else item
    yield from merged.values()


def _mark(item_id: str, mark: facts.Mark, prompted: facts.Turn | None) -> Item | None:
    match mark:
        case facts.Text() if prompted:  # the timeline looks for a prompt at its turn's place
            return items.Text(
                item_id, READER_VERSION, prompted.place, mark.ts, mark.role, mark.body, prompted.id
            )
        case facts.Text():
            return items.Text(item_id, READER_VERSION, mark.place, mark.ts, mark.role, mark.body)
        case facts.End():
            return items.TurnEnd(item_id, READER_VERSION, mark.place, mark.ts, mark.status, mark.certain)
        case facts.Spend():
            return items.Request(item_id, READER_VERSION, mark.place, mark.ts, mark.tokens)
    return None


def _merged(one: Item, other: Item) -> Item:
    """Nothing says which of two texts was stored, so a re-read must write the body again."""
    merged = one.merge(other)  # type: ignore[arg-type]  # one id has one type
    return replace(merged, body=UNKNOWN_BODY) if isinstance(merged, items.Text) else merged


def command_of(family: Family, summary: str) -> commands.Command | None:
    """Format 1 did not name commands, but a summary is the start of one."""
    return commands.parse(summary) if family == "shell" else None


def _calls(session: OldSession) -> Iterator[Item]:
    for call_id, call in session.calls.items():
        start = items.CallStart(**asdict(call.ask), native_id=call.native_id) if call.ask else None
        if start and (command := command_of(start.family, start.summary)):
            start = replace(start, command=command.name)
        result = items.CallResult(**asdict(call.answer), native_id=call.native_id) if call.answer else None
        yield items.CallItem(call_id, READER_VERSION, call.native_id, start, result)
        if call.abandoned:
            yield items.Abandonment(ids.abandonment_id(call_id), READER_VERSION)


def _process_reports(session: OldSession) -> Iterator[Item]:
    """Reports that give the same pauses, the last death and the same state. Format 1 kept no more."""
    old, latest = session.facts, session.facts.process
    marks = (mark for run in session.runs.values() for mark in run.marks.values())
    reports = []
    for pause in sorted((mark for mark in marks if isinstance(mark, facts.Pause)), key=attrgetter("ts")):
        if pause.end_ts is not None and pause.end_ts > pause.ts:
            reports.append(facts.Process(pause.ts, "waiting"))
            if pause.end_ts != latest.ts:
                reports.append(facts.Process(pause.end_ts, "unknown"))
    if old.gone_ts:
        reports.append(facts.Process(old.gone_ts, "gone"))
    reports = sorted((each for each in reports if each != latest), key=attrgetter("ts"))
    if latest.ts:
        reports.append(latest)
    place = FIRST_PLACE
    for each in reports:
        place = max(place + 1, place_at(each.ts))
        report_id = _id(session, "process", f"{each.ts} {each.state} {each.waiting_for}")
        yield items.ProcessReport(report_id, READER_VERSION, place, each.ts, each.state, each.waiting_for)


def _id(session: OldSession, kind: str, key: str) -> str:
    return session.id + ids.suffix(kind, key)
