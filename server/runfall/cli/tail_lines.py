"""Turns frames into the lines of `runfall tail`."""

import json
import re
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any

import click

from runfall.text import printable_line

MAX_REMEMBERED_ROWS = 20_000
COLOURS = {"open": "cyan", "ok": "green", "error": "red", "denied": "yellow", "interrupted": "yellow"}

# Rows stay plain JSON, so that a newer server's fields and values pass through.
Row = Mapping[str, Any]


class CallTransitions:
    """Picks the calls that opened or closed: the feed also sends a call when anything else in it changes."""

    def __init__(self) -> None:
        self._statuses: OrderedDict[str, str] = OrderedDict()
        self._sessions: OrderedDict[str, Row] = OrderedDict()
        self._caught_up_ts: int | None = None  # of the last frame without `more`
        self._in_snapshot = False

    def take(self, frame: Row) -> Iterator[tuple[Row, Row]]:
        """Yields each call of `frame` that opened or closed, with its session's row."""
        self._in_snapshot |= frame["type"] == "snapshot"
        for session in frame.get("sessions", ()):
            _remember(self._sessions, session["id"], session)
        for call in sorted(frame.get("calls", ()), key=_changed_ts):
            before = self._statuses.get(call["id"])
            _remember(self._statuses, call["id"], call["status"])
            if call["status"] != before and not (before is None and self._is_past(call)):
                yield call, self._sessions.get(call["session_id"], {})
        if not frame["more"]:
            self._in_snapshot, self._caught_up_ts = False, frame["now"]

    def _is_past(self, call: Row) -> bool:
        """Whether a snapshot's call had ended before we were following."""
        if not self._in_snapshot or call["status"] == "open":
            return False
        return self._caught_up_ts is None or _changed_ts(call) < self._caught_up_ts


def as_json(call: Row, session: Row) -> str:
    """One line of ASCII JSON, in which every control character is escaped."""
    return json.dumps({**call, "agent": session.get("agent")}, separators=(",", ":"))


def as_text(call: Row, session: Row, width: int | None) -> str:
    status = printable_line(call["status"])
    project = re.split(r"[/\\]", (session.get("cwd") or "").rstrip("/\\"))[-1]
    where = _cut(printable_line(project or session.get("title") or call["session_id"]), 16)
    length = "" if call["end_ts"] is None else _duration(call["end_ts"] - call["start_ts"])
    what = printable_line(f"{call['name']}  {call['summary']}").rstrip()
    head = f"{_clock(_changed_ts(call))}  {printable_line(session.get('agent', '')):<11}  {where:<16}  "
    rest = f" {length:>7}  {what}"
    if width:
        rest = _cut(rest, max(30, width - len(head) - len("interrupted")))
    return head + click.style(f"{status:<11}", fg=COLOURS.get(status)) + rest


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _clock(ts: int) -> str:
    try:
        return time.strftime("%H:%M:%S", time.localtime(ts / 1000))
    except (OverflowError, OSError, ValueError):
        return "--:--:--"


def _duration(ms: int) -> str:
    if ms < 1000:
        return f"{ms}ms"
    if ms < 59_950:
        return f"{ms / 1000:.1f}s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    return f"{minutes}m{seconds:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def _changed_ts(call: Row) -> int:
    return int(call["end_ts"] or call["start_ts"])


def _remember(latest: OrderedDict[str, Any], key: str, value: object) -> None:
    latest[key] = value
    latest.move_to_end(key)
    if len(latest) > MAX_REMEMBERED_ROWS:
        latest.popitem(last=False)
