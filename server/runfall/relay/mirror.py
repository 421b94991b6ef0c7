"""Writes other machines' rows. They are stored as sent, and the timeline never derives them.

Each mirrored session belongs to one origin at a time. A session that this machine reads is never mirrored.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from runfall.ids import session_of
from runfall.model import Alert, Call, Kind, Removal, Session
from runfall.relay.mirror_rows import RowCopier, is_ongoing, shifted, silenced
from runfall.relay.rows import Origin, RowBatch, Sent
from runfall.store import removal
from runfall.store.rows import id_range
from runfall.store.set_aside import decode_each
from runfall.store.writer import Writer

_ONGOING_DECODERS: dict[Kind, Callable[[bytes], Session | Alert]] = {
    "sessions": msgspec.json.Decoder(Session).decode,
    "alerts": msgspec.json.Decoder(Alert).decode,
}


class Claim(msgspec.Struct):
    """A row of `mirrored_sessions`: the origin that owns a session, and the shift and silence applied."""

    id: str
    origin: str
    host: str
    former_origin: str | None = None
    shift_ms: int = 0
    silent_ts: int | None = None
    removed_rev: int = 0


def write_rows(origins: Mapping[str, Origin], batch: RowBatch, writer: Writer) -> list[tuple[str, Call]]:
    """Returns the calls that have just ended, each with its agent."""
    return _Mirror(writer, origins).take(batch)


def update_origins(origins: Mapping[str, Origin], writer: Writer) -> list[tuple[str, Call]]:
    """Apply each origin's silence and clock shift to its sessions. An origin that is not listed is silent."""
    _Mirror(writer, origins).follow_origins()
    return []


def _without_removed(rows: RowBatch, ts: int) -> RowBatch:
    """Drops the rows up to `ts`, which were forgotten or pruned here but may still be sent again."""
    return replace(
        rows,
        runs=[each for each in rows.runs if each.row.end_ts > ts],
        calls=[each for each in rows.calls if each.row.start_ts > ts],
        messages=[each for each in rows.messages if each.row.ts > ts],
        alerts=[each for each in rows.alerts if each.start_ts > ts],
    )


class _Mirror:
    def __init__(self, writer: Writer, origins: Mapping[str, Origin]) -> None:
        self._writer = writer
        self._db = writer.db
        self._origins = origins
        self._copier = RowCopier(writer)

    def follow_origins(self) -> None:
        """Update the sessions that are recent or ongoing. An older one is updated when it next changes."""
        sql = """
            SELECT mirrored_sessions.* FROM sessions JOIN mirrored_sessions USING (id)
            WHERE facts IS NULL AND id IN (
                SELECT id FROM sessions WHERE last_ts > ?
                UNION SELECT substr(id, 1, 16) FROM mirrored_rows WHERE sent IS NOT NULL
            )
        """
        for columns in self._db.execute(sql, (self._writer.now - removal.DAY_MS,)).fetchall():
            self._follow_origin(Claim(*columns))

    def take(self, batch: RowBatch) -> list[tuple[str, Call]]:
        by_session: dict[str, RowBatch] = defaultdict(
            lambda: RowBatch(origin=batch.origin, host=batch.host, ts=0)
        )
        for kind in ("sessions", "runs", "calls", "messages", "alerts", "removals"):
            for each in getattr(batch, kind):
                row = each.row if isinstance(each, Sent) else each
                getattr(by_session[session_of(row.id)], kind).append(each)
        ended = []
        for session_id, rows in by_session.items():
            if (claim := self._claim(session_id, rows)) and not self._forget_with_parent(rows):
                self._follow_origin(claim)
                ended += self._take_session(claim, rows)
        return ended

    def _forget_with_parent(self, rows: RowBatch) -> bool:
        """Forgets a subagent whose parent was forgotten here for good, and returns whether it did."""
        sql = "SELECT for_good FROM forgotten WHERE session_id = ?"
        for session in rows.sessions:
            if session.parent_session_id and self._value(sql, session.parent_session_id):
                removal.forget(self._writer, self._writer.subtree(session.id), for_good=True)
                self._db.execute("DELETE FROM mirrored_sessions WHERE id = ?", (session.id,))
                self._db.execute("REPLACE INTO forgotten VALUES (?, ?, 1)", (session.id, self._writer.now))
                return True
        return False

    def _take_session(self, claim: Claim, rows: RowBatch) -> list[tuple[str, Call]]:
        """Writes the rows of one session, and returns the calls that have just ended."""
        copier, shift_ms = self._copier, claim.shift_ms
        if until_ts := self._value("SELECT until_ts FROM forgotten WHERE session_id = ?", claim.id):
            rows = _without_removed(rows, until_ts - shift_ms)
        for gone in rows.removals:
            self._remove(claim, gone)
        for session in rows.sessions:
            self._write_if_newer(claim, "sessions", session)
        for alert in rows.alerts:
            self._write_if_newer(claim, "alerts", alert)
        for run in rows.runs:
            if self._is_newer(claim, "runs", run.row):
                copier.run(shifted(run.row, shift_ms), run.live)
        ended = []
        for call in rows.calls:
            row = shifted(call.row, shift_ms)
            if self._is_newer(claim, "calls", call.row):
                self._writer.output(row.id, call.content)
                if call.patch:
                    self._writer.patches({row.id: call.patch})
                if copier.call(row, call.live):
                    ended += [(session.agent, row) for session in rows.sessions]
        messages = [each for each in rows.messages if self._is_newer(claim, "messages", each.row)]
        copier.messages(replace(each, row=shifted(each.row, shift_ms)) for each in messages)
        return ended

    def _write_if_newer(self, claim: Claim, kind: Kind, row: Session | Alert) -> None:
        if self._is_newer(claim, kind, row, ongoing=is_ongoing(row)):
            self._write(claim, row)

    def _claim(self, session_id: str, rows: RowBatch) -> Claim | None:
        """Finds or creates the sender's claim to the session. `None` if its rows must be ignored."""
        if self._value("SELECT facts IS NOT NULL FROM sessions WHERE id = ?", session_id):
            return None
        found = self._db.execute("SELECT * FROM mirrored_sessions WHERE id = ?", (session_id,)).fetchone()
        held = Claim(*found) if found else None
        if held and (held.origin, held.host) == (rows.origin, rows.host):
            return held
        claim = Claim(session_id, rows.origin, rows.host, shift_ms=self._origins[rows.origin].shift_ms)
        last_ts = max((session.last_ts for session in rows.sessions), default=0)
        if held is None:
            sql = "SELECT 1 FROM forgotten WHERE session_id = ? AND (for_good OR until_ts >= ?)"
            if self._db.execute(sql, (session_id, last_ts + claim.shift_ms)).fetchone():
                return None
        elif held.origin == rows.origin:
            claim = replace(held, host=rows.host)
        elif self._changes_owner(held, rows, last_ts):
            self._rewrite_ongoing(replace(held, silent_ts=held.silent_ts or self._writer.now))
            self._db.execute("DELETE FROM mirrored_rows WHERE id BETWEEN ? AND ?", id_range(session_id))
            claim.former_origin, claim.shift_ms = held.origin, held.shift_ms
        else:
            return None
        self._save(claim)
        return claim

    def _changes_owner(self, held: Claim, rows: RowBatch, last_ts: int) -> bool:
        """Whether the session passes from the origin that holds it to the sender of `rows`.

        A rebuilt store on the same host always takes over. Another host does so only while the holder is
        silent, and only if it has later activity.
        """
        stored_ts = self._value("SELECT last_ts FROM sessions WHERE id = ?", held.id)
        if stored_ts is None or (held.host == rows.host and held.former_origin != rows.origin):
            return True
        return self._origin_of(held).silent_ts is not None and last_ts > stored_ts - held.shift_ms

    def _origin_of(self, claim: Claim) -> Origin:
        return self._origins.get(claim.origin) or Origin(
            host=claim.host, shift_ms=claim.shift_ms, silent_ts=claim.silent_ts or self._writer.now
        )

    def _follow_origin(self, claim: Claim) -> None:
        origin = self._origin_of(claim)
        if (claim.shift_ms, claim.silent_ts) == (origin.shift_ms, origin.silent_ts):
            return
        if claim.shift_ms != origin.shift_ms:
            self._copier.shift_session(claim.id, origin.shift_ms - claim.shift_ms)
        claim.shift_ms, claim.silent_ts = origin.shift_ms, origin.silent_ts
        self._save(claim)
        self._rewrite_ongoing(claim)

    def _rewrite_ongoing(self, claim: Claim) -> None:
        """Writes the session's ongoing rows again, with the claim's current shift and silence."""
        sql = "SELECT id, sent FROM mirrored_rows WHERE id BETWEEN ? AND ? AND kind = ? AND sent IS NOT NULL"
        for kind, decode in _ONGOING_DECODERS.items():
            found = self._db.execute(sql, (*id_range(claim.id), kind)).fetchall()
            for row, _ in decode_each(self._db, "mirrored_rows", "sent", decode, found):
                self._write(claim, row)

    def _write(self, claim: Claim, sent: Session | Alert) -> None:
        row = shifted(sent, claim.shift_ms)
        if claim.silent_ts is not None:
            why = "is unreachable" if self._origin_of(claim).goodbye_ts is None else "has stopped forwarding"
            row = silenced(row, f"{claim.host} {why}", claim.silent_ts)
        if isinstance(row, Session):
            self._copier.session(replace(row, host=claim.host))
        else:
            self._copier.alert(row)

    def _remove(self, claim: Claim, gone: Removal) -> None:
        if not self._is_newer(claim, gone.kind, gone):
            return
        if gone.kind == "sessions":
            removal.remove_session(self._writer, claim.id)
            claim.removed_rev = gone.rev
            self._save(claim)
        else:
            removal.remove_row(self._writer, gone.kind, gone.id)

    def _is_newer(self, claim: Claim, kind: Kind, row: Any, *, ongoing: bool = False) -> bool:
        """Record the row's rev if it is the highest received so far, and return whether it was.

        An ongoing row is also kept as sent, to be written again when a silent origin comes back.
        """
        sql = """
            INSERT INTO mirrored_rows VALUES (?, ?, ?, ?)
            ON CONFLICT (id, kind) DO UPDATE SET rev = excluded.rev, sent = excluded.sent
            WHERE excluded.rev > rev
        """
        values = (row.id, kind, row.rev, msgspec.json.encode(row) if ongoing else None)
        return bool(row.rev > claim.removed_rev and self._db.execute(sql, values).rowcount)

    def _save(self, claim: Claim) -> None:
        self._db.execute("REPLACE INTO mirrored_sessions VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(claim))

    def _value(self, sql: str, session_id: str) -> int | None:
        found = self._db.execute(sql, (session_id,)).fetchone()
        return found[0] if found else None
