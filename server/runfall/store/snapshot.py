"""Chooses the rows that a new subscriber starts with. The feed loads them by rev, a frame at a time."""

import json
import sqlite3
from collections.abc import Mapping

from runfall.compat import MATERIALIZED
from runfall.model import KINDS, Kind
from runfall.store.changes import Filter
from runfall.store.queries import SUBTREE

RECENT_SESSIONS = 200
RECENT_MS = 5 * 60 * 1000
RECENT_RUNS = 10

_AGENT = "(:agent IS NULL OR agent = :agent)"

# `shown` holds the sessions, and `chosen` the runs, whose rows belong to the snapshot. An idle session stays
# in it while it has an alert, or background work with a sign of life.
_EVERYTHING = f"""
WITH RECURSIVE
alerted AS {MATERIALIZED} (
    SELECT session_id, json_extract(row, '$.run_id') AS run_id, json_extract(row, '$.call_id') AS call_id
    FROM alerts INDEXED BY alerts_in_force WHERE end_ts IS NULL AND json_valid(row)
),
in_background AS {MATERIALIZED} (
    SELECT session_id FROM calls CROSS JOIN sessions ON sessions.id = session_id
    WHERE background_status = 'open' AND json_valid(calls.row) AND json_valid(sessions.row)
    AND (json_type(calls.row, '$.progress') = 'object' OR json_extract(sessions.row, '$.process.alive'))
),
active AS {MATERIALIZED} (
    SELECT id, state FROM sessions WHERE {_AGENT} AND (
        state IN ('working', 'waiting') OR last_ts >= :recent
        OR id IN (SELECT session_id FROM alerted UNION SELECT session_id FROM in_background)
    )
),
shown(id) AS (
    SELECT id FROM active
    UNION SELECT * FROM (
        SELECT id FROM sessions WHERE {_AGENT} AND row IS NOT NULL AND parent_id IS NULL
        ORDER BY last_ts DESC LIMIT {RECENT_SESSIONS}
    )
    UNION SELECT * FROM (
        SELECT id FROM sessions WHERE {_AGENT} AND row IS NOT NULL
        ORDER BY last_ts DESC LIMIT {RECENT_SESSIONS}
    )
    UNION SELECT parent_id FROM sessions JOIN shown USING (id) WHERE parent_id IS NOT NULL
),
candidates AS {MATERIALIZED} (
    SELECT runs.id, state, end_ts >= :recent OR (status = 'open' AND state != 'stale') AS is_current
    FROM active CROSS JOIN runs ON runs.session_id = active.id
),
current_calls AS {MATERIALIZED} (
    SELECT rev, run_id FROM candidates CROSS JOIN calls ON calls.run_id = candidates.id
    WHERE max(start_ts, coalesce(end_ts, 0), coalesce(background_end_ts, 0)) >= :recent
    OR state != 'stale' AND 'open' IN (status, background_status) OR calls.id IN (SELECT call_id FROM alerted)
),
chosen AS (
    SELECT id FROM candidates WHERE is_current OR id IN (SELECT run_id FROM alerted)
    UNION SELECT run_id FROM current_calls
)
"""

# A subagent's runs are included if it was active during the included runs of the session.
_ONE_SESSION = f"""
{SUBTREE},
shown AS {MATERIALIZED} (SELECT id, last_ts FROM sessions WHERE id IN subtree AND {_AGENT}),
busy AS {MATERIALIZED} (
    SELECT id FROM shown WHERE id = :session OR last_ts >= coalesce((
        SELECT start_ts FROM runs WHERE session_id = :session AND call_count > 0 AND row IS NOT NULL
        ORDER BY idx DESC LIMIT 1 OFFSET {RECENT_RUNS - 1}
    ), 0)
),
chosen AS {MATERIALIZED} (
    SELECT id FROM (
        SELECT id, call_count,
            row_number() OVER newest AS age, sum(call_count > 0) OVER newest AS age_with_calls
        FROM runs WHERE session_id IN busy AND row IS NOT NULL
        WINDOW newest AS (PARTITION BY session_id ORDER BY idx DESC, id DESC)
    ) WHERE age = 1 OR (call_count > 0 AND age_with_calls <= {RECENT_RUNS})
)
"""

_SESSIONS = "SELECT rev FROM sessions WHERE id IN (SELECT id FROM shown) AND row IS NOT NULL"
_RUNS = "SELECT rev FROM runs WHERE id IN chosen AND row IS NOT NULL"

_OF_EVERYTHING: Mapping[Kind, str] = {
    "sessions": _SESSIONS,
    "runs": _RUNS,
    "calls": "SELECT rev FROM current_calls",
    "alerts": "SELECT rev FROM alerts INDEXED BY alerts_in_force WHERE end_ts IS NULL"
    f" AND EXISTS (SELECT 1 FROM sessions WHERE id = session_id AND {_AGENT})",
}
_OF_ONE_SESSION: Mapping[Kind, str] = {
    "sessions": _SESSIONS,
    "runs": _RUNS,
    "calls": "SELECT rev FROM calls WHERE run_id IN chosen AND +rev > 0",
    "messages": "SELECT rev FROM messages WHERE session_id IN busy AND +rev > 0"
    " AND (run_id IN chosen OR run_id IS NULL)",
    "alerts": "SELECT rev FROM alerts WHERE end_ts IS NULL AND session_id IN (SELECT id FROM shown)",
}


def snapshot_revs(db: sqlite3.Connection, wanted: Filter, now: int) -> list[int]:
    """The revs of the snapshot's rows. Messages are the bulk of it, so they come last."""
    tables, queries = (
        (_EVERYTHING, _OF_EVERYTHING) if wanted.session is None else (_ONE_SESSION, _OF_ONE_SESSION)
    )
    kinds = sorted((kind for kind in KINDS if kind in wanted.kinds and kind in queries), key=_is_bulk)
    columns = [f"(SELECT json_group_array(rev) FROM ({queries[kind]}))" for kind in kinds]
    values = {"session": wanted.session, "agent": wanted.agent, "recent": now - RECENT_MS}
    lists = db.execute(f"{tables} SELECT {', '.join(columns)}", values).fetchone() if columns else ()
    return [rev for revs in lists for rev in json.loads(revs)]


def _is_bulk(kind: Kind) -> bool:
    return kind == "messages"
