"""Rows on their way from one machine's store to another's. They keep the `rev` of their origin."""

from typing import Generic, TypeVar

from msgspec import Struct

from runfall.model import Alert, Call, Message, Removal, Run, Session

Row = TypeVar("Row", Run, Call, Message)


class Sent(Struct, Generic[Row], array_like=True):
    """A row with what the store keeps beside it. `content` is a message's text, or a call's output so far."""

    row: Row
    live: bool
    content: str | None = None
    words: str | None = None  # the text to search, if that differs from the content
    patch: str | None = None  # the agent's own record of what a call changed


class RowBatch(Struct, kw_only=True, omit_defaults=True):
    """Rows from one origin. It includes the session of each row, so it needs no earlier batch."""

    origin: str  # identifies one sequence of revs, so a rebuilt store is a new origin
    host: str
    ts: int
    sessions: list[Session] = []
    runs: list[Sent[Run]] = []
    calls: list[Sent[Call]] = []
    messages: list[Sent[Message]] = []
    alerts: list[Alert] = []
    removals: list[Removal] = []
    newer_alerts: list[Alert] = []  # only on the wire: see `wire.FIRST_ALERT_KINDS`
    goodbye: bool = False  # its forwarder has been stopped, and has sent all its rows


class Origin(Struct, frozen=True, kw_only=True):
    """What is known here of a machine that sends rows."""

    host: str
    shift_ms: int = 0  # added to its times, to put them on our clock
    silent_ts: int | None = None  # since when it is unreachable
    goodbye_ts: int | None = None  # when it was stopped, by its own clock
