"""Keeps each item in the run whose turn began last before its place, whenever that turn is read.

A run that loses or gains items is loaded before its range changes, as the store finds them by that range.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable
from operator import attrgetter

from runfall import ids
from runfall.timeline.cache import SessionCache
from runfall.timeline.items import CallItem, RunItem, Text, Turn
from runfall.timeline.process import Pause
from runfall.timeline.run import CallState
from runfall.timeline.session import CachedSession, turn_order
from runfall.timeline.sorted_list import FOREVER
from runfall.timeline.step import Dirty

_shown = attrgetter("place", "ts", "role", "notice")  # what a text's row has besides its body


def add_item(cache: SessionCache, session: CachedSession, item: RunItem) -> None:
    dirty = _put(cache, session, item, False, None)
    if type(item) is CallItem:
        dirty.calls[item.id] = None  # a call that had no row publishes both of its messages
    elif type(item) is Text:
        dirty.messages[item.id] = None


def move_item(
    cache: SessionCache, session: CachedSession, old: RunItem, new: RunItem | None, is_copy: bool
) -> None:
    """Takes `old` out of the run that holds it, and puts `new` into the run where it belongs."""
    source = cache.home(session, old)
    contents = cache.contents(session, source)
    call, was_copy = contents.calls.pop(old.id, None), old.id in contents.copies
    contents.remove(old.id)
    del session.homes[old.id]
    cache.touch(session, source)
    if new is None:
        return
    dirty = _put(cache, session, new, is_copy, call if is_copy == was_copy else None)
    is_same_home = session.homes[new.id] is source and is_copy == was_copy
    if type(new) is CallItem:
        dirty.calls[new.id] = None
        before = (
            old if is_same_home and type(old) is CallItem and bool(old.start) == bool(new.start) else None
        )
        if new.start and not (before and before.start and before.start.reply_place == new.start.reply_place):
            dirty.messages[ids.input_id(new.id)] = None
        if new.result and not (before and before.result and before.result.place == new.result.place):
            dirty.messages[ids.result_id(new.id)] = None
    elif type(new) is Text:
        is_same = type(old) is Text and _shown(old) == _shown(new)
        if not (is_same_home and is_same):
            dirty.messages[new.id] = None


def _put(
    cache: SessionCache, session: CachedSession, item: RunItem, is_copy: bool, call: CallState | None
) -> Dirty:
    run_id, dirty = session.run_id_of(item), cache.step.dirty[session]
    run = dirty.runs.get(run_id)
    if run is None:
        cache.touch(session, run := cache.run(session, run_id))
    contents = cache.contents(session, run)
    contents.add(item, is_copy)
    session.homes[item.id] = run
    if type(item) is CallItem:
        contents.calls[item.id] = call or CallState()
    return dirty


def replace_turn(cache: SessionCache, session: CachedSession, old: Turn | None, new: Turn | None) -> None:
    if new and new.link_key:
        cache.step.prompts[session].add(new.link_key)
    cache.step.retimed[session] = None
    if old and (new is None or old.link_key != new.link_key):
        cache.step.related[session] = None
    if old and new and turn_order(old) == turn_order(new):
        _swap(cache, session, old, new)
        return
    if old:
        _remove(cache, session, old)
    if new:
        _insert(cache, session, new)


def regroup(cache: SessionCache, session: CachedSession, first: int) -> None:
    """Decides again which run each turn is in, from the index `first` up to the next prompt."""
    for index in range(first, len(session.turns)):
        if index > first and session.turns[index].prompted:
            break
        _assign(cache, session, session.turns[index], session.run_id_for(index))


def touch_paused(cache: SessionCache, session: CachedSession, pauses: Iterable[Pause]) -> None:
    """Marks the runs that were going on when these pauses began."""
    for pause in pauses:
        for turn in session.turns_during(pause.start_ts):
            cache.touch_run(session, session.run_ids[turn.id]).index.invalidate(pause.start_ts)


def _swap(cache: SessionCache, session: CachedSession, old: Turn, new: Turn) -> None:
    index = session.index_of(old)
    _touch_previous(cache, session, index, min(old.ts, new.ts))
    run_index = cache.touch_run(session, session.run_ids[old.id]).index
    run_index.toggle_turn(old, False)
    run_index.toggle_turn(new, True)
    session.turns[index] = new
    session.replace_item(old, new)
    regroup(cache, session, index)


def _insert(cache: SessionCache, session: CachedSession, turn: Turn) -> None:
    """The turn first joins the run that it interrupts, so that no item changes runs until it is regrouped."""
    index = session.index_of(turn)
    run_id = _touch_previous(cache, session, index, turn.ts)
    cache.touch_run(session, run_id).index.toggle_turn(turn, True)
    insort(session.turns, turn, key=turn_order)
    session.replace_item(None, turn)
    session.run_ids[turn.id] = run_id
    regroup(cache, session, index)


def _remove(cache: SessionCache, session: CachedSession, turn: Turn) -> None:
    index = session.index_of(turn)
    run_id = _touch_previous(cache, session, index, turn.ts)
    _assign(cache, session, turn, run_id)
    cache.touch_run(session, run_id).index.toggle_turn(turn, False)
    del session.turns[index], session.run_ids[turn.id]
    session.replace_item(turn, None)
    cache.touch(session).reordered = True
    regroup(cache, session, index - 1)


def _touch_previous(cache: SessionCache, session: CachedSession, index: int, ts: int) -> str:
    """The turn before `index` lasts until the next begins, so its run's outcome and waits may change."""
    previous = session.turns[index - 1]
    run_id = session.run_ids[previous.id]
    cache.touch_run(session, run_id).index.invalidate(min(ts, session.next_turn_ts(previous)))
    return run_id


def _assign(cache: SessionCache, session: CachedSession, turn: Turn, run_id: str) -> None:
    """Moves a turn, with the items that follow it, into another run."""
    if session.run_ids[turn.id] == run_id:
        return
    step = cache.step
    source, target = cache.touch_run(session, session.run_ids[turn.id]), cache.touch_run(session, run_id)
    source.index.toggle_turn(turn, False)
    target.index.toggle_turn(turn, True)
    session.run_ids[turn.id] = run_id
    step.moved_from[session] = min(turn.place, step.moved_from.get(session, FOREVER))
    for _, item_id in source.order[bisect_left(source.order, (turn.place,)) :]:
        item = source.items[item_id]
        if session.run_id_of(item) == run_id:
            move_item(cache, session, item, item, item_id in source.copies)
            step.placed[item_id] = type(item)
