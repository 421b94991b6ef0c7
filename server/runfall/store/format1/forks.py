"""Gives each fork its hidden copies of the history that it shares.

Format 1 kept that history only in the session that owned it, and the fork listed the suffixes. With copies of
its own, a fork still has its history when the owner is removed.
"""

import sqlite3
from collections.abc import Iterator
from typing import get_args

from msgspec.structs import replace

from runfall import ids
from runfall.model import Message
from runfall.store.bodies import Unpacker
from runfall.store.format1 import facts
from runfall.store.format1.old_session import OldSession, decode_facts
from runfall.store.loader import Loader
from runfall.timeline.bodies import Body
from runfall.timeline.changes import CallChange, Changes, MessageChange
from runfall.timeline.items import CallItem, Copyable, Text
from runfall.timeline.sorted_list import FOREVER

Places = dict[int, int]  # from the owner's to the fork's


def groups(db: sqlite3.Connection) -> dict[str, list[str]]:
    """The group of each session that shares history, best claim first."""
    kin: dict[str, set[str]] = {}
    ranks: dict[str, tuple[int, int]] = {}
    for session_id, value in db.execute("SELECT id, facts FROM old.sessions WHERE facts IS NOT NULL"):
        if (old := decode_facts(facts.SessionFacts, value)) and old.kin:
            kin[session_id] = set(old.kin)
            ranks[session_id] = sum(old.kin.values()), old.created_ts or 0
    found: dict[str, list[str]] = {}
    for session_id in kin:
        if session_id not in found:
            group = [session_id]
            for member in group:  # it grows meanwhile
                group += (kin[member] & kin.keys()).difference(group, found)
            group.sort(key=lambda member: (ranks[member], member))
            found |= dict.fromkeys(group, group)
    return {session_id: group for session_id, group in found.items() if len(group) > 1}


def copies(db: sqlite3.Connection, fork: OldSession, group: list[str]) -> Iterator[Changes]:
    """The fork's copies, a run at a time. Every session's own items must have been written."""
    bodies = Unpacker(db)
    for run_id, run in fork.runs.items():
        originals = _originals(db, run_id, set(run.copied) - _own_suffixes(db, fork, run), group)
        if not originals:
            continue
        places, changes = _places(fork, run_id, originals), Changes()
        for original in originals:
            item = _moved(original, fork.id, places)
            if isinstance(item, Text):
                item = replace(item, turn_id=run_id if ids.suffix_of(item.id) == run.prompt_mark else None)
            elif isinstance(item, CallItem):
                changes.calls[item.id] = CallChange(item, run_id, None, False, None)
            changes.items[item.id] = item
            changes.copies.add(item.id)
            for message in _messages(db, bodies, original.id, run_id, places):
                changes.messages[message.row.id] = message
        yield changes


def _own_suffixes(db: sqlite3.Connection, fork: OldSession, run: facts.RunFacts) -> set[str]:
    """Those of the run's copied suffixes that the fork has an item for after all."""
    return {ids.suffix_of(item.id) for item in _items(db, fork.id, set(run.copied), with_copies=True)}


def _originals(db: sqlite3.Connection, run_id: str, suffixes: set[str], group: list[str]) -> list[Copyable]:
    """Keys can repeat once two sessions have diverged, so members that have the same run are asked first."""

    def lacks_run(member: str) -> bool:
        sql = "SELECT 1 FROM session_items WHERE id = ?"
        return not db.execute(sql, (member + ids.suffix_of(run_id),)).fetchone()

    found: dict[str, Copyable] = {}
    for member in sorted(group, key=lacks_run) if suffixes else ():
        for item in _items(db, member, suffixes - found.keys(), with_copies=False):
            found[ids.suffix_of(item.id)] = item
    return list(found.values())


def _items(
    db: sqlite3.Connection, session_id: str, suffixes: set[str], *, with_copies: bool
) -> Iterator[Copyable]:
    item_ids = [session_id + suffix for suffix in suffixes]
    for kind in get_args(Copyable) if item_ids else ():
        yield from (each.item for each in Loader(db).items(kind, item_ids) if with_copies or not each.is_copy)


def _places(fork: OldSession, run_id: str, originals: list[Copyable]) -> Places:
    """An agent may stamp its copy anew. The originals' places are then outside the fork's run."""
    turn = next((each for each in fork.turns if each.id == run_id), None)
    if turn is None:
        return {}
    results = (item.result for item in originals if isinstance(item, CallItem) and item.result)
    places = sorted({item.place for item in originals} | {result.place for result in results})
    later = (each.place for each in fork.turns if each.place > turn.place and each.run_id != run_id)
    end = min(later, default=FOREVER)
    if turn.place <= places[0] < end:
        return {}
    return {place: min(turn.place + rank, end - 1) for rank, place in enumerate(places)}


def _moved(item: Copyable, session_id: str, places: Places) -> Copyable:
    item_id = session_id + ids.suffix_of(item.id)
    if not isinstance(item, CallItem):
        return replace(item, id=item_id, place=places.get(item.place, item.place))
    start, result = item.start, item.result
    if start:
        reply_place = start.reply_place and places.get(start.reply_place, start.reply_place)
        start = replace(start, place=places.get(start.place, start.place), reply_place=reply_place)
    if result:
        result = replace(result, place=places.get(result.place, result.place))
    return replace(item, id=item_id, start=start, result=result)


def _messages(
    db: sqlite3.Connection, bodies: Unpacker, original_id: str, run_id: str, places: Places
) -> Iterator[MessageChange]:
    """Copies of an item's messages. The timeline derives their other columns when it shows them."""
    session_id = ids.session_of(run_id)
    sql = """
        SELECT id, place, role, ts, call_id, body_id, body_start, body_end, words FROM messages
        WHERE id IN (?, ?, ?)
    """
    found = db.execute(sql, (original_id, ids.input_id(original_id), ids.result_id(original_id))).fetchall()
    for message_id, place, role, ts, call_id, frame_id, start, end, words in found:
        row = Message(
            id=session_id + ids.suffix_of(message_id),
            session_id=session_id,
            run_id=run_id,
            index=places.get(place, place),
            role=role,
            ts=ts,
            call_id=call_id and session_id + ids.suffix_of(call_id),
        )
        if frame_id is None:
            body = None if words is None else Body(words.encode())
        else:
            content = bodies.read(frame_id, start, end)
            body = None if content is None else Body(content, words)
        yield MessageChange(row, False, body, hidden=True)
