"""Puts a changed item where it belongs, and marks all that depends on it. `None` stands for no item."""

from typing import Any

from runfall import ids
from runfall.timeline import turns
from runfall.timeline.cache import SessionCache
from runfall.timeline.changes import Changes, Stored
from runfall.timeline.items import (
    Abandonment,
    Approval,
    CallItem,
    Copyable,
    Detail,
    Item,
    Origin,
    Output,
    ProcessReport,
    Request,
    Rewind,
    SessionItem,
    Spawn,
    TaskEnd,
    Turn,
    Undo,
)
from runfall.timeline.session import CachedSession
from runfall.timeline.sorted_list import FOREVER
from runfall.timeline.waits import ASKING_MS


def add_copyable(cache: SessionCache, session: CachedSession, item: Copyable) -> None:
    step = cache.step
    step.placed[item.id] = type(item)
    step.changes.items[item.id] = item
    if isinstance(item, Request):
        _replace_request(session, None, item)
        step.fetched[item.id] = Stored(item, False)
        return
    turns.add_item(cache, session, item)
    if type(item) is CallItem:
        _replace_call(cache, session, item.id, None, item)


def replace_copyable(
    cache: SessionCache,
    session: CachedSession,
    old: Stored,
    new: Copyable | None,
    is_copy: bool | None = None,
) -> None:
    """`is_copy` says whether the item is hidden from now on. By default that stays as it was."""
    step, was_copy = cache.step, old.is_copy
    is_copy = was_copy if is_copy is None else is_copy
    before: Any = old.item  # of the same type as `new`
    after: Any = new
    kind = type(before)
    if kind is Request:
        cache.touch(session)
        _replace_request(session, None if was_copy else before, None if is_copy else after)
    else:
        turns.move_item(cache, session, before, after, is_copy)
    if kind is Request or new is None:
        step.fetched[before.id] = Stored(new, is_copy) if new else None
    step.placed[before.id] = kind
    _record(step.changes, before, new)
    if is_copy:
        step.changes.copies.add(before.id)
    elif was_copy:
        step.changes.copies.discard(before.id)
    _withdraw_rows(cache, session, before, new, is_hidden=is_copy and not was_copy)
    if kind is CallItem:
        _replace_call(cache, session, before.id, before, after)


def replace_session_item(
    cache: SessionCache, session: CachedSession, old: SessionItem | None, new: SessionItem | None
) -> None:
    if isinstance(new or old, Turn):
        assert isinstance(old, Turn | None)
        assert isinstance(new, Turn | None)
        turns.replace_turn(cache, session, old, new)
    else:
        session.replace_item(old, new)
    cache.touch(session)
    _record(cache.step.changes, old, new)
    if new and (link_key := new.link_key):
        cache.step.links[link_key].add(new.id)
    _mark_dependents(cache, session, old, new)


def _mark_dependents(
    cache: SessionCache, session: CachedSession, old: SessionItem | None, new: SessionItem | None
) -> None:
    match item := new or old:
        case Abandonment() | Approval() | Output():
            cache.touch_call(session, ids.owner_of(item.id))
        case Spawn():
            _replace_spawn(cache, session, ids.owner_of(item.id), old, new)
        case TaskEnd():
            owners = [session] if item.task in session.launches else cache.descendants(session)
            for owner in list(owners):
                _touch_launches(cache, owner, item.task)
        case Undo() if ids.owner_of(item.id) in session.run_ids:
            cache.touch_run(session, session.run_ids[ids.owner_of(item.id)])
        case Rewind():
            for turn in filter(item.undoes, session.turns):
                cache.touch_run(session, session.run_ids[turn.id])
        case ProcessReport():
            assert isinstance(old, ProcessReport | None)
            assert isinstance(new, ProcessReport | None)
            _replace_report(cache, session, old, new, is_death=item.state == "gone")
        case Detail(name="token"):
            cache.step.mark_candidate(session, old.link_key if old else None)
            cache.step.mark_candidate(session, item.link_key)
        case Detail(name="parent") | Origin():
            cache.step.related[session] = None


def _record(changes: Changes, old: Item | None, new: Item | None) -> None:
    if new:
        changes.items[new.id] = new
        changes.deleted.pop(new.id, None)
    elif old:
        changes.items.pop(old.id, None)
        changes.deleted[old.id] = old


def _withdraw_rows(
    cache: SessionCache, session: CachedSession, old: Copyable, new: Copyable | None, *, is_hidden: bool
) -> None:
    """Withdraws the rows that `old` had and `new` does not show."""
    kept = [message_id for message_id, _, _ in new.messages()] if new else []
    for message_id, _, _ in old.messages():
        if is_hidden or message_id not in kept:
            cache.withdraw(session, "messages", message_id)
        if message_id not in kept:
            cache.step.changes.deleted_messages.append(message_id)
    if type(old) is CallItem and (is_hidden or new is None):
        cache.withdraw(session, "calls", old.id)
        session.facts.delegations.discard(old.id)
        session.facts.background.pop(old.id, None)


def _replace_request(session: CachedSession, old: Request | None, new: Request | None) -> None:
    if old:
        session.facts.tokens = session.facts.tokens.plus(old.tokens, -1)
    if new:
        session.facts.tokens = session.facts.tokens.plus(new.tokens)


def _replace_call(
    cache: SessionCache, session: CachedSession, call_id: str, old: CallItem | None, new: CallItem | None
) -> None:
    if spawn := session.spawn(call_id):
        cache.step.spawns[call_id] = None
        if spawn.link_key and not (old and new and old is not new and old.first.ts == new.first.ts):
            cache.step.tokens.add(spawn.link_key)
    if not ((old and old.task) or (new and new.task)):
        return
    session.replace_launch(old, new)
    for call in (each for each in (old, new) if each and each.task):
        turns.regroup(cache, session, session.index_at(call.place))
        if call.task and session.task_end(call.task):  # it may have been taken for a subagent's
            for child in list(cache.descendants(session)):
                _touch_launches(cache, child, call.task)


def _replace_spawn(
    cache: SessionCache, session: CachedSession, call_id: str, old: Item | None, new: Item | None
) -> None:
    step = cache.step
    cache.touch_call(session, call_id)
    spawns = [each for each in (old, new) if isinstance(each, Spawn)]
    step.tokens.update(each.token for each in spawns if each.token)
    before, after = ({*each.children} if isinstance(each, Spawn) else set[str]() for each in (old, new))
    if len(spawns) == 2 and all(each.several for each in spawns):
        step.newcomers[call_id] = sorted(after & {*step.newcomers.get(call_id, ()), *(after - before)})
    else:
        step.spawns[call_id] = None
    for child in filter(None, map(cache.session, sorted(before ^ after))):
        if child.id in before and child.facts.launchers.pop(call_id, None) is not None:
            cache.touch(child)
            step.related[child] = None
        step.mark_candidate(child, child.details.get("token"))
    found = cache.find(session, call_id, CallItem)
    if found and isinstance(found.item, CallItem) and found.item.task:
        turns.regroup(cache, session, session.index_at(found.item.place))


def _touch_launches(cache: SessionCache, session: CachedSession, task: str) -> None:
    for call_id in session.launches.get(task, ()):
        cache.touch_call(session, call_id)
        if session.spawn(call_id):
            cache.step.spawns[call_id] = None


def _replace_report(
    cache: SessionCache,
    session: CachedSession,
    old: ProcessReport | None,
    new: ProcessReport | None,
    *,
    is_death: bool,
) -> None:
    pauses = session.process.replace_report(old, new)
    cache.touch_run(session, session.run_ids[session.turns[-1].id])  # an idle process ends it
    first_ts = min((pause.start_ts - ASKING_MS for pause in pauses), default=FOREVER)
    for each in [session, *cache.descendants(session, 0 if is_death else first_ts)]:
        cache.touch(each)
        turns.touch_paused(cache, each, pauses)
