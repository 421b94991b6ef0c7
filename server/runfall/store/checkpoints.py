"""Stores the sources' checkpoints, and erases those of removed sessions.

A checkpoint can hold text, such as a queued prompt in a decoder's state, and nothing says which session that
text is from. So the store notes the sessions that each stream has spoken of. Once one of them is in
`forgotten`, the stream's state is erased and never stored again. Only its signature is kept: the stream is
not opened while it is unchanged, and is read from its start when it has grown.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from runfall import ids
from runfall.checkpoint import Checkpoint
from runfall.prepared import sessions_in
from runfall.source import Batch

# Whether any session of a stream was removed, and whether the stream is to be ignored from now on. It is
# ignored only if it is named after a session: a shared log or a status file may yet speak of a new one.
_FATE = """
    SELECT count(until_ts) > 0, sum(for_good) = count(*) AND max(is_namesake)
    FROM checkpoint_sessions LEFT JOIN forgotten USING (session_id)
    WHERE source = ? AND key = ?
"""


class Checkpoints:
    """`save`, `erase`, `rewind` and `finish_reread` must be called inside `Store.writing`."""

    def __init__(self, db: sqlite3.Connection, on_failure: Callable[[BaseException], None]) -> None:
        self._db = db
        self._on_failure = on_failure
        self._erased: defaultdict[str, set[str]] = defaultdict(set)  # keys by source, until it is told

    def load(self, source: str, version: int) -> tuple[dict[str, bytes], set[str]]:
        """A source's checkpoints of this reader version, and the keys that another version has read."""
        sql = "SELECT key, state, version = ? FROM checkpoints WHERE source = ?"
        try:
            found = self._db.execute(sql, (version, source)).fetchall()
        except sqlite3.Error as error:
            self._on_failure(error)
            raise
        current = {key: state for key, state, is_current in found if is_current and state is not None}
        return current, {key for key, _, is_current in found if not is_current}

    def get(self, source: str, version: int, key: str) -> bytes | None:
        sql = "SELECT max(state) FROM checkpoints WHERE source = ? AND key = ? AND version = ?"
        state: bytes | None = self._db.execute(sql, (source, key, version)).fetchone()[0]
        return state

    def save(self, source: str, version: int, batch: Batch) -> None:
        if batch.stream:
            self._db.executemany(
                "INSERT OR IGNORE INTO checkpoint_sessions VALUES (?, ?, ?, ?)",
                [
                    (source, key, ids.session_id(batch.agent, session), session in key)
                    for session in sessions_in(batch.events)
                    for key in batch.checkpoints or [batch.stream]
                ],
            )
        for key, state in batch.checkpoints.items():
            if state is None:
                for table in ("checkpoints", "checkpoint_sessions"):
                    self._db.execute(f"DELETE FROM {table} WHERE source = ? AND key = ?", (source, key))
            else:
                self._put(source, key, version, state)

    def erase(self, session_ids: Iterable[str]) -> None:
        """Erases the state of each stream that spoke of these sessions. Put them in `forgotten` first."""
        states = "SELECT version, state FROM checkpoints WHERE source = ? AND key = ?"
        for source, key in self._streams_of(session_ids):
            self._erased[source].add(key)
            for version, state in self._db.execute(states, (source, key)).fetchall():
                self._put(source, key, version, state)

    def rewind(self, session_ids: Iterable[str]) -> None:
        """Has each stream that spoke of these sessions read again from its start."""
        for source, key in self._streams_of(session_ids):
            self._erased[source].add(key)
            self._db.execute(
                "UPDATE checkpoints SET state = NULL WHERE (source, key) = (?, ?)", (source, key)
            )

    def take_erased(self, source: str, version: int) -> dict[str, bytes | None]:
        """What is left of a source's checkpoints that were erased since the last call."""
        left = {key: self.get(source, version, key) for key in self._erased.get(source, ())}
        self._erased.pop(source, None)
        return left

    def finish_reread(self, source: str, version: int) -> None:
        """Drops the checkpoints of other reader versions, and with them the streams that no longer exist."""
        self._db.execute("DELETE FROM checkpoints WHERE source = ? AND version != ?", (source, version))
        sql = """
            DELETE FROM checkpoint_sessions
            WHERE source = ? AND key NOT IN (SELECT key FROM checkpoints WHERE source = ?)
        """
        self._db.execute(sql, (source, source))

    def _streams_of(self, session_ids: Iterable[str]) -> list[tuple[str, str]]:
        sql = """
            SELECT DISTINCT source, key FROM checkpoint_sessions
            WHERE session_id IN (SELECT value FROM json_each(?))
        """
        return self._db.execute(sql, (json.dumps(list(session_ids)),)).fetchall()

    def _put(self, source: str, key: str, version: int, state: bytes | None) -> None:
        """Stores as much of a checkpoint as may be kept."""
        has_removed, is_ignored = self._db.execute(_FATE, (source, key)).fetchone()
        if has_removed:
            checkpoint = Checkpoint.decode(state)
            erased = checkpoint and replace(checkpoint, saved=b"", unknown=(), ignored=bool(is_ignored))
            state = erased.encode() if erased else None
            if checkpoint and is_ignored:
                self._erased[source].add(key)
        sql = """
            INSERT INTO checkpoints VALUES (?, ?, ?, ?)
            ON CONFLICT (source, key, version) DO UPDATE SET state = excluded.state
        """
        self._db.execute(sql, (source, key, version, state))  # a REPLACE would write the index too
