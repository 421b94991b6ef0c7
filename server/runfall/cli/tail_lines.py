"""Turns frames into the lines of `runfall tail`."""

import json
import time
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any, NamedTuple

import click

from runfall.cli.columns import COLOURS, cut, duration, fit, width_of
from runfall.cli.remote import Row
from runfall.paths import project_of
from runfall.text import printable_line

MAX_REMEMBERED_ROWS = 20_000
STATUS_WIDTH = len("interrupted")
MIN_REST_WIDTH = 30


class Transition(NamedTuple):
    """A call that opened or closed, a run that ended, or an alert that was raised."""

    type: str  # "call", "run" or "alert"
    row: Row
    session: Row

    @property
    def status(self) -> str:
        """For a call that left work in the background, it is the status of that work."""
        return str(self.row["kind"] if self.type == "alert" else self._work["status"])

    @property
    def end_ts(self) -> int | None:
        return None if self.type == "alert" else self._work["end_ts"]

    @property
    def ts(self) -> int:
        return int(self.end_ts or self.row["end_ts"] or self.row["start_ts"])

    @property
    def _work(self) -> Row:
        return self.row.get("background") or self.row


class Transitions:
    """Picks the rows whose status changed: the feed also sends a row when anything else in it changes."""

    def __init__(self) -> None:
        self._statuses: OrderedDict[str, object] = OrderedDict()
        self._sessions: OrderedDict[str, Row] = OrderedDict()
        self._caught_up_ts: int | None = None  # of the last frame without `more`
        self._in_snapshot = False

    def take(self, frame: Row) -> Iterator[Transition]:
        self._in_snapshot |= frame["type"] == "snapshot"
        for session in frame.get("sessions", ()):
            _remember(self._sessions, session["id"], session)
        candidates = [
            Transition(type, row, self._sessions.get(row["session_id"], {}))
            for type in ("call", "run", "alert")
            for row in frame.get(f"{type}s", ())
        ]
        for each in sorted(candidates, key=lambda each: each.ts):
            before = self._statuses.get(each.row["id"])
            now = (each.row.get("status"), each.status)
            _remember(self._statuses, each.row["id"], now)
            if now != before and _is_shown(each) and not (before is None and self._is_past(each)):
                yield each
        if not frame["more"]:
            self._in_snapshot, self._caught_up_ts = False, frame["now"]

    def _is_past(self, each: Transition) -> bool:
        """Whether a snapshot's call or run had ended before we were following."""
        if not self._in_snapshot or each.status == "open" or each.type == "alert":
            return False
        return self._caught_up_ts is None or each.ts < self._caught_up_ts


def as_json(each: Transition) -> str:
    """One line of ASCII JSON, in which every control character is escaped."""
    more = {"agent": each.session.get("agent"), "type": each.type}
    return json.dumps({**each.row, **more}, separators=(",", ":"))


def as_text(each: Transition, width: int | None, *, names: bool = False) -> str:
    row, session = each.row, each.session
    status = "background" if row.get("background") and each.status == "open" else printable_line(each.status)
    project, title = project_of(session.get("cwd")), session.get("title") or row["session_id"]
    where = f"{fit(project, 12)}  {fit(title, 18)}" if names else fit(project or title, 16)
    head = f"{_clock(each.ts)}  {printable_line(session.get('agent', '')):<11}  {where}  "
    length = "" if each.end_ts is None else duration(each.end_ts - row["start_ts"])
    rest = f" {length:>7}  {printable_line(_subject(each)).rstrip()}"
    if width:
        rest = cut(rest, max(MIN_REST_WIDTH, width - width_of(head) - STATUS_WIDTH))
    return head + click.style(f"{status:<{STATUS_WIDTH}}", fg=COLOURS.get(status)) + rest


def _is_shown(each: Transition) -> bool:
    if each.type == "alert":
        return each.row["end_ts"] is None
    return each.type == "call" or each.status != "open"


def _subject(each: Transition) -> str:
    row = each.row
    match each.type:
        case "alert":
            return str(row["text"])
        case "run":
            return f"Run ended  {row.get('error') or row['user_prompt']}"
    return f"{row['name']}  {row['summary']}"


def _clock(ts: int) -> str:
    try:
        return time.strftime("%H:%M:%S", time.localtime(ts / 1000))
    except (OverflowError, OSError, ValueError):
        return "--:--:--"


def _remember(latest: OrderedDict[str, Any], key: str, value: object) -> None:
    latest[key] = value
    latest.move_to_end(key)
    if len(latest) > MAX_REMEMBERED_ROWS:
        latest.popitem(last=False)
