"""Moves an unreadable value into the table `set_aside`, and prepares the store to get it back.

The timeline derives a public row again from its items. An item, a body or a session's facts can only come
from the agent's records, so the session's streams are read again, if they still exist.
"""

import logging
import sqlite3

import msgspec
from msgspec.structs import replace

from runfall import ids
from runfall.store.loader import ITEM_TABLES, Loader
from runfall.store.set_aside import Unreadable
from runfall.timeline.items import CallItem, Fingerprint, Text

_NO_BODY = Fingerprint(0, 0)

log = logging.getLogger(__name__)


def set_aside(db: sqlite3.Connection, found: Unreadable, now: int) -> bool:
    """Returns whether the session must be read again: once for each value, so that this cannot loop."""
    _clear(db, found)
    if found.column in ("frame", "words"):
        where = "body_id = ?" if found.column == "frame" else "id = ?"
        sql = f"SELECT id, call_id FROM messages WHERE session_id = ? AND {where}"
        for message_id, call_id in db.execute(sql, (found.session_id, found.id)).fetchall():
            _drop_fingerprint(db, message_id, call_id)
    sql = "SELECT 1 FROM set_aside WHERE (table_name, column_name, id) = (?, ?, ?) AND value IS ?"
    if db.execute(sql, (found.table, found.column, found.id, found.value)).fetchone():
        return False
    db.execute("INSERT INTO set_aside VALUES (?, ?, ?, ?, ?, ?)", (*found, now))
    log.warning("Set aside an unreadable row of the store (%s, %s).", found.table, found.id)
    return found.column not in ("row", "role")


def _clear(db: sqlite3.Connection, found: Unreadable) -> None:
    if found.column == "facts":  # NULL would mean that another machine sent the session
        return
    # A text with a few bad bytes is still worth showing.
    rest = found.value.decode(errors="replace") if found.column == "words" and found.value else None
    sql = f"UPDATE {found.table} SET {found.column} = ? WHERE id = ? AND CAST({found.column} AS BLOB) IS ?"
    db.execute(sql, (rest, found.id, found.value))


def _drop_fingerprint(db: sqlite3.Connection, message_id: str, call_id: str | None) -> None:
    """Makes a message's item say that its body is empty, so that the next reading stores the body again."""
    for stored in Loader(db).items(CallItem if call_id else Text, [call_id or message_id]):
        item = stored.item
        if isinstance(item, Text):
            item = replace(item, body=_NO_BODY)
        elif isinstance(item, CallItem) and item.start and message_id == ids.input_id(item.id):
            item = replace(item, start=replace(item.start, body=_NO_BODY))
        elif isinstance(item, CallItem) and item.result:
            item = replace(item, result=replace(item.result, body=_NO_BODY))
        sql = f"UPDATE {ITEM_TABLES[type(item)].name} SET item = ? WHERE id = ?"
        db.execute(sql, (msgspec.msgpack.encode(item), item.id))
