"""Adjusts another machine's rows for its clock and its silence, and writes those that have changed."""

from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from runfall.model import Alert, Call, Message, Run, Session
from runfall.relay.rows import Sent
from runfall.store import queries, rows
from runfall.store.rows import Row, id_range
from runfall.store.writer import Writer
from runfall.timeline.bodies import Body
from runfall.timeline.changes import MessageChange

Timed = TypeVar("Timed", bound=Struct)


def shifted(row: Timed, ms: int) -> Timed:
    """A copy of `row` with `ms` added to every timestamp."""
    if ms == 0:
        return row
    moved: dict[str, Any] = {}
    for name, value in asdict(row).items():
        if isinstance(value, Struct):
            moved[name] = shifted(value, ms)
        elif isinstance(value, list):
            moved[name] = [shifted(each, ms) for each in value]
        elif value is not None and (name == "ts" or name.endswith("_ts")):
            moved[name] = value + ms
    return replace(row, **moved)


def is_ongoing(row: Session | Alert) -> bool:
    """Whether the row describes the present, and so is true only while its host sends heartbeats."""
    return row.state in ("working", "waiting") if isinstance(row, Session) else row.end_ts is None


def silenced(row: Session | Alert, why: str, silent_ts: int) -> Session | Alert:
    if not is_ongoing(row):
        return row
    if isinstance(row, Session):
        stale = replace(row, state="stale", state_ts=max(row.last_ts, silent_ts), waiting_for=None)
        return replace(stale, unreachable=why, process=row.process and replace(row.process, alive=None))
    return replace(row, end_ts=max(row.start_ts, silent_ts))


class RowCopier:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._db = writer.db

    def session(self, row: Session) -> None:
        old = self._stored(Session, row.id, row.rev)
        if row != old:
            if old and old.parent_session_id != row.parent_session_id:
                self._writer.send_again(row.id)
            self._writer.session(replace(row, rev=0))

    def run(self, row: Run, live: bool) -> None:
        if row != self._stored(Run, row.id, row.rev):
            self._writer.run(replace(row, rev=0), live)

    def call(self, row: Call, live: bool) -> bool:
        """Write the call if it has changed, and return whether it has just ended."""
        old = self._stored(Call, row.id, row.rev)
        if row != old:
            self._writer.call(replace(row, rev=0), live)
        return live and row.status != "open" and (old is None or old.status == "open")

    def alert(self, row: Alert) -> None:
        if row != self._stored(Alert, row.id, row.rev):
            self._writer.alert(replace(row, rev=0))

    def messages(self, sent: Iterable[Sent[Message]]) -> None:
        changes = []
        for each in sent:
            row, old = each.row, rows.full_message(self._db, each.row.id)
            body = None if each.content is None else Body(each.content.encode(), each.words)
            if old and each.content == (old.tool_input if old.role == "tool_call" else old.text):
                body = None
            if body or not old or row != replace(old, text=None, tool_input=None, rev=row.rev):
                changes.append(MessageChange(row, each.live, body))
        self._writer.messages(changes, {}, {})

    def shift_session(self, session_id: str, ms: int) -> None:
        db, span = self._db, id_range(session_id)
        where, values = "id BETWEEN :first AND :last", {"first": span[0], "last": span[1]}
        for session in queries.select(db, Session, where, values):
            self.session(shifted(session, ms))
        for alert in queries.select(db, Alert, where, values):
            self.alert(shifted(alert, ms))
        sql = " UNION ALL ".join(
            f"SELECT id FROM {each} WHERE {where} AND live" for each in ("runs", "calls")
        )
        live = {row_id for (row_id,) in db.execute(sql, values)}
        for run in queries.select(db, Run, where, values):
            self.run(shifted(run, ms), run.id in live)
        for call in queries.select(db, Call, where, values):
            self.call(shifted(call, ms), call.id in live)
        for (rev,) in db.execute(f"SELECT rev FROM messages WHERE {where} ORDER BY +rev", values).fetchall():
            sql = "UPDATE messages SET rev = ?, ts = ts + ? WHERE rev = ?"
            db.execute(sql, (self._writer.next_rev(), ms, rev))

    def _stored(self, kind: type[Row], row_id: str, rev: int) -> Row | None:
        """The stored row with its rev set to `rev`, so that it can be compared with a received row."""
        found = queries.select(self._db, kind, "id = :id", {"id": row_id})
        return replace(found[0], rev=rev) if found else None
