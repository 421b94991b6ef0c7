"""Sets aside stored values that cannot be decoded, so that one bad row costs only itself.

Whoever meets such a value skips it and reports it through its connection. Only the writer may change the
store, so it later moves the value into the table `set_aside`: see repair.py.
"""

import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from runfall.clock import wall_clock
from runfall.source import SourceStatus
from runfall.store.errors import store_status

WARNING_MS = 7 * 86_400_000

log = logging.getLogger(__name__)

T = TypeVar("T")


class Unreadable(NamedTuple):
    session_id: str
    table: str
    column: str
    id: str | int
    value: bytes | None


def listen(db: sqlite3.Connection, on_unreadable: Callable[[Unreadable], None]) -> None:
    """Prepares a connection for `report` and `decode_each`."""
    db.text_factory = partial(str, encoding="utf-8", errors="replace")
    db.create_function("report_unreadable", 5, lambda *columns: on_unreadable(Unreadable(*columns)))


def log_once() -> Callable[[Unreadable], None]:
    """A listener for a command that only reads. It logs each value the first time that it is met."""

    @cache
    def log_skipped(table: str, row_id: str | int) -> None:
        log.warning(
            "Skipped an unreadable row of the store (%s, %s). "
            "A running runfall sets it aside when it next reads it, and restores what it can.",
            table,
            row_id,
        )

    return lambda found: log_skipped(found.table, found.id)


def report(db: sqlite3.Connection, table: str, column: str, row_id: str | int) -> None:
    session_id = "session_id" if table == "bodies" else "substr(id, 1, 16)"
    sql = (
        f"SELECT report_unreadable({session_id}, ?, ?, id, CAST({column} AS BLOB)) FROM {table} WHERE id = ?"
    )
    db.execute(sql, (table, column, row_id)).fetchall()


def decode_each(
    db: sqlite3.Connection,
    table: str,
    column: str,
    decode: Callable[[Any], T],
    found: Iterable[tuple[Any, ...]],
) -> Iterator[tuple[T, tuple[Any, ...]]]:
    """For the result of `SELECT id, COLUMN, ...`: each value that can be decoded, with its result row."""
    for columns in found:
        try:
            value = decode(columns[1])
        except (ValueError, TypeError):
            report(db, table, column, columns[0])
        else:
            yield value, columns


def warning(db: sqlite3.Connection, path: Path) -> SourceStatus | None:
    """The store's status for a week after a value was set aside."""
    sql = "SELECT count(*) FROM set_aside WHERE ts > ?"
    (count,) = db.execute(sql, (wall_clock() - WARNING_MS,)).fetchone()
    if not count:
        return None
    detail = f"Unreadable rows that were set aside: {count}. The rest of the store is kept."
    fix = "If a newer runfall wrote them, upgrade. Otherwise check the disk. The table `set_aside` has them."
    return store_status(path, "warning", detail, fix)
