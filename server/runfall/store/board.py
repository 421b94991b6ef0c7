"""The top-level sessions that are at work or want the person, in the order of the page's board."""

import json
import sqlite3
from collections import defaultdict
from typing import Literal

import msgspec

from runfall.model import Alert, AlertKind, Call, Session
from runfall.store import queries

LaneKind = AlertKind | Literal["paused", "working", "background", "unreachable"]

# Most urgent first, as in web/data/activity.js. A wait whose alert was dismissed is `paused`.
URGENCY: tuple[LaneKind, ...] = (
    "waiting",
    "stuck",
    "loop",
    "died",
    "failed",
    "conflict",
    "retrying",
    "finished",
    "paused",
    "working",
    "background",
    "unreachable",
)
UNREACHABLE_SHOWN_MS = 2 * 3_600_000

_CANDIDATES = """(
    state IN ('working', 'waiting')
    OR state = 'stale' AND CASE WHEN json_valid(row) THEN json_extract(row, '$.unreachable') END IS NOT NULL
    OR id IN (SELECT session_id FROM alerts WHERE end_ts IS NULL)
    OR id IN (SELECT session_id FROM calls WHERE task IS NOT NULL AND background_status = 'open')
)"""
_OPEN_CALLS = """
    session_id IN (SELECT value FROM json_each(:ids)) AND (end_ts IS NULL OR task IS NOT NULL)
    AND 'open' IN (status, background_status) ORDER BY start_ts, id
"""


class Lane(Session, kw_only=True):
    """A top-level session, with the alerts and the open or background calls of it and its subagents."""

    kind: LaneKind
    alerts: list[Alert]  # most urgent first
    open_calls: list[Call]  # oldest first


def lanes(db: sqlite3.Connection, now: int) -> list[Lane]:
    """Most urgent first, and then newest first."""
    candidates = queries.select(db, Session, _CANDIDATES, {})
    alerts = sorted(queries.alerts(db), key=lambda alert: URGENCY.index(alert.kind))
    followed = [session.id for session in candidates if session.state != "stale"]
    calls = queries.select(db, Call, _OPEN_CALLS, {"ids": json.dumps(followed)})

    roots: dict[str, Session] = {}  # by the id of each member
    kinds: defaultdict[str, list[LaneKind]] = defaultdict(list)
    for session in candidates:
        root = roots[session.id] = queries.lineage(db, session)[-1]
        kinds[root.id] += [alert.kind for alert in alerts if alert.session_id == session.id]
        if kind := _kind(session, [call for call in calls if call.session_id == session.id], now):
            kinds[root.id].append(kind)

    def is_under(row: Alert | Call, root: Session) -> bool:
        return row.session_id in roots and roots[row.session_id].id == root.id

    found = [
        Lane(
            **msgspec.structs.asdict(root),
            kind=min(kinds[root.id], key=URGENCY.index),
            alerts=[alert for alert in alerts if is_under(alert, root)],
            open_calls=[call for call in calls if is_under(call, root)],
        )
        for root in {root.id: root for root in roots.values()}.values()
        if kinds[root.id]
    ]
    return sorted(found, key=lambda lane: (URGENCY.index(lane.kind), -lane.start_ts))


def _kind(session: Session, calls: list[Call], now: int) -> LaneKind | None:
    """What a session is doing, apart from its alerts."""
    match session.state:
        case "waiting":
            return "paused"
        case "working":
            return "working"
        case "idle":
            background = (call for call in calls if call.background and call.family != "subagent")
            return "background" if any(_is_at_work(call, session) for call in background) else None
    return "unreachable" if session.unreachable and now - session.state_ts < UNREACHABLE_SHOWN_MS else None


def _is_at_work(call: Call, session: Session) -> bool:
    """Whether background work is known to run. A server does not count."""
    if call.progress:
        return call.progress.activity != "listening"
    return bool(session.process and session.process.alive)
