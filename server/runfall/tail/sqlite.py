"""Reads another program's SQLite database without that program noticing.

Three facts about WAL mode shape this module:

- A read-only open of a closed database creates `-wal` and `-shm`, or fails on a read-only mount. So a
  database without a log is opened as immutable, and what was read is dropped if the file moved meanwhile.
- Only the last connection to close folds the log in and removes it, and a read-only one cannot. So we are
  connected only while there is something to read. `data_version` tells of commits then, and the files'
  sizes and times otherwise.
- A commit becomes visible some time after its last write to the log, and that leaves no mark on the
  files. So each change of the files is followed by a few rechecks.
"""

import os
import re
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from runfall.compat import sqlite_uri
from runfall.health import ProblemError
from runfall.text import path_text

LINGER_S = 0.005
LINGER_PER_CONNECT = 10  # connecting is slow when it must read all of a log that a killed owner left
RECHECKS_S = (0.03, 0.25, 2.0, 15.0)
RETRY_S = 5.0
BUSY_TIMEOUT_S = 0.01

_SUFFIXES = ("", "-wal", "-shm", "-journal")
_ALWAYS_READABLE = frozenset({"sqlite_master", "sqlite_schema"})
_PRAGMAS = frozenset({"data_version", "table_info", "user_version"})
_HARMLESS = frozenset({sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_TRANSACTION})
_TRANSIENT = frozenset({sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL})
_GARBLED = frozenset({sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT})
# SQLite reports a schema that it cannot parse, such as one with STRICT tables before 3.37, as corruption.
_NEWER_SCHEMA = re.compile(r"malformed database schema .*(syntax error|unknown table option)")


class DatabaseError(ProblemError):
    """The database could not be read this time."""

    def __init__(self, path: Path, cause: str, fix: str) -> None:
        super().__init__(cause, fix, where=path_text(path))


class DatabaseBusyError(DatabaseError):
    """Its owner holds a lock or was changing it. The next `changed()` says to try again."""


class _Stat(NamedTuple):
    inode: int
    size: int
    mtime_ns: int
    mode: int


class _Files(NamedTuple):
    """The state of a database's files. One that is not there is `None`."""

    main: _Stat | None
    log: _Stat | None  # -wal
    index_inode: int | None  # -shm
    journal: bool  # a transaction is under way in rollback mode

    @property
    def at_rest(self) -> bool:
        logged = self.log is not None and (self.log.size > 0 or self.index_inode is not None)
        return not logged and not self.journal

    @property
    def identity(self) -> object:
        """A connection is good for as long as this stays the same."""
        if self.at_rest:
            return self.main
        return (self.main and self.main.inode, self.log and self.log.inode, self.index_inode)


class ForeignDatabase:
    """A database of which only `tables` can be read, so that credentials beside them are out of reach."""

    def __init__(
        self, path: Path, tables: Collection[str], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.path = path
        target = os.path.realpath(path)  # the log lies beside a link's target
        self._paths = [Path(target + suffix) for suffix in _SUFFIXES]
        self._tables = frozenset(tables)
        self._clock = clock
        self._files: _Files | None = None
        self._rechecks: list[float] = []
        self._connection: sqlite3.Connection | None = None
        self._identity: object = None
        self._version: int | None = None
        self._used = 0.0
        self._linger_s = LINGER_S
        self._garbled: _Files | None = None  # the files at the last read that SQLite called corrupt
        self._schema: list[object] = []
        self._columns: dict[str, frozenset[str]] = {}

    def changed(self) -> bool:
        """Whether something may have been committed since the last call. It costs four `stat`s."""
        now = self._clock()
        files = self._stat_files()
        due = files != self._files or any(due_s <= now for due_s in self._rechecks)
        if files != self._files:
            self._files, self._rechecks = files, [now + delay for delay in RECHECKS_S]
        self._rechecks = [due_s for due_s in self._rechecks if due_s > now]
        moved = self._connection is not None and self._version_moved(self._connection)
        if now - self._used >= self._linger_s or (due and files.at_rest):
            self.close()
        return moved or due

    @property
    def is_closed_by_owner(self) -> bool:
        """Whether no program had it open at the last `changed()`."""
        return self._files is not None and self._files.at_rest

    def next_recheck_ms(self) -> int | None:
        """How soon `changed()` should be called again though the files stay as they are."""
        times = self._rechecks[:1] + ([self._used + self._linger_s] if self._connection else [])
        return max(0, int((min(times) - self._clock()) * 1000)) + 1 if times else None

    next_look_ms = next_recheck_ms  # its name in the first release, which plug-ins may use

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """One read transaction. Keep it short: the owner cannot recycle its log meanwhile.

        Use what was read only once the block has ended without a `DatabaseError`.
        """
        files = self._stat_files()
        try:
            connection = self._connect(files)
            connection.execute("BEGIN")
            try:
                yield connection
            finally:
                connection.rollback()
                self._used = self._clock()
        except sqlite3.Error as error:
            self.close()
            self._rechecks = sorted([*self._rechecks[:1], self._clock() + RETRY_S])
            raise self._explain(error, files) from error
        if files.at_rest and self._stat_files().main != files.main:
            raise self._busy("It changed while it was read.")

    def columns(self, db: sqlite3.Connection) -> dict[str, frozenset[str]]:
        """Every table, with its columns if it is one of `tables`. Empty while the database is brand new."""
        schema = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall()
        if schema != self._schema:
            self._columns = {name: self._columns_of(db, name) for name, _ in schema}
            self._schema = schema
        return self._columns

    def close(self) -> None:
        """Release the files. The next `snapshot()` connects again."""
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _columns_of(self, db: sqlite3.Connection, table: str) -> frozenset[str]:
        rows = db.execute(f'PRAGMA table_info("{table}")') if table in self._tables else ()
        return frozenset(row[1] for row in rows)

    def _stat_files(self) -> _Files:
        main, log, index, journal = map(_stat, self._paths)
        return _Files(main, log, index.inode if index else None, bool(journal and journal.size))

    def _connect(self, files: _Files) -> sqlite3.Connection:
        if self._connection is None or self._identity != files.identity:
            self.close()
            began = self._clock()
            options = "immutable=1" if files.at_rest else "readonly_shm=1"
            self._connection = sqlite3.connect(
                f"{sqlite_uri(self._paths[0])}?mode=ro&{options}",
                uri=True,
                timeout=BUSY_TIMEOUT_S,
                isolation_level=None,
                check_same_thread=False,
            )
            self._connection.text_factory = lambda text: text.decode(errors="replace")
            self._connection.set_authorizer(self._authorize)
            self._identity = files.identity
            self._version = _data_version(self._connection)
            self._linger_s = max(LINGER_S, (self._clock() - began) * LINGER_PER_CONNECT)
        return self._connection

    def _version_moved(self, connection: sqlite3.Connection) -> bool:
        known = self._version
        try:
            self._version = _data_version(connection)
        except sqlite3.Error:
            self.close()
            return True  # the snapshot that follows will say what is wrong
        return self._version != known

    def _authorize(self, action: int, subject: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_READ:
            allowed = subject in self._tables or subject in _ALWAYS_READABLE
        elif action == sqlite3.SQLITE_PRAGMA:
            allowed = subject in _PRAGMAS
        else:
            allowed = action in _HARMLESS
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    def _busy(self, cause: str) -> DatabaseBusyError:
        self.close()
        self._files = None
        return DatabaseBusyError(self.path, cause, "Close that program if this lasts. runfall keeps trying.")

    def _explain(self, error: sqlite3.Error, before: _Files) -> DatabaseError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        files = self._stat_files()
        if code in _TRANSIENT or files.identity != before.identity:
            return self._busy("Another program has locked it.")
        if files.main is None:
            cause, fix = "It is gone, or its folder is closed to runfall.", "Check the path."
        elif files.log and files.log.size and files.index_inode is None:
            cause = "Its -wal file has no -shm file beside it, and runfall creates none."
            fix = "Copy all three files, or open and close the database once with its own program."
        elif code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY):
            cause = f"It cannot be opened ({error})."
            fix = "Run runfall as the user who owns it. In a container, mount its folder, not the file."
        elif _NEWER_SCHEMA.match(str(error)):
            cause = f"This Python's SQLite {sqlite3.sqlite_version} is too old to read it ({error})."
            fix = "Leave it as it is. Use a Python with a newer SQLite, as uv and runfall's image have."
        elif code in _GARBLED:
            return self._explain_garbled(error, before, files)
        else:
            cause, fix = f"It cannot be read ({error}).", "Upgrade runfall, or report this message."
        return DatabaseError(self.path, cause, fix)

    def _explain_garbled(self, error: sqlite3.Error, before: _Files, after: _Files) -> DatabaseError:
        """Where locks do not reach the owner, as across Docker Desktop's VM, a write can tear a read.

        So while the owner has the database open, a failure counts only if it repeats on unchanged files.
        """
        is_repeated, self._garbled = self._garbled == before == after, after
        if not after.at_rest and not is_repeated:
            return self._busy("It changed while it was read.")
        return DatabaseError(
            self.path,
            f"It reads as damaged or as no database ({error}).",
            "If its agent still works, leave it as it is. A shared folder, such as Docker Desktop's, "
            "can garble reads: run runfall on the agent's own system.",
        )


def _stat(path: Path) -> _Stat | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return _Stat(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_mode)


def _data_version(connection: sqlite3.Connection) -> int:
    version: int = connection.execute("PRAGMA data_version").fetchone()[0]
    return version
