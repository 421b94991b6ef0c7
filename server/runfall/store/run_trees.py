"""Reads a run together with the runs of its subagents at any depth."""

import json
import sqlite3
from bisect import bisect_right
from collections import Counter, defaultdict
from operator import itemgetter

from runfall.model import Call, Run
from runfall.store.queries import SUBTREE, select
from runfall.store.totals import FAILED

_RUNS = f"""{SUBTREE}
    SELECT runs.id, sessions.id, start_ts, parent_id, (
        SELECT run_id FROM calls WHERE idx = 1 AND json_valid(sessions.row)
        AND calls.id = json_extract(sessions.row, '$.parent_call_id')
    )
    FROM subtree CROSS JOIN sessions ON sessions.id = subtree.id CROSS JOIN runs ON session_id = sessions.id
    ORDER BY start_ts
"""
_OF_RUNS = "run_id IN (SELECT value FROM json_each(:ids))"


def root_runs(db: sqlite3.Connection, session_id: str) -> dict[str, str]:
    """Maps each run in a session's subtree to the run of that session which it is part of.

    A subagent's first run belongs to the run that launched it. A later one, or one whose launch is unknown,
    belongs to the run of its parent that began last before it.
    """
    found = db.execute(_RUNS, {"session": session_id}).fetchall()
    starts: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for run_id, owner_id, start_ts, _, _ in found:
        starts[owner_id].append((start_ts, run_id))
    below: dict[str, list[str]] = defaultdict(list)
    for run_id, owner_id, start_ts, parent_id, launched_in in found:
        if owner_id != session_id and (above := starts[parent_id]):
            latest = max(bisect_right(above, start_ts, key=itemgetter(0)) - 1, 0)
            below[launched_in or above[latest][1]].append(run_id)
    roots = {run_id: run_id for _, run_id in starts[session_id]}
    todo = list(roots)
    for run_id in todo:
        roots |= dict.fromkeys(below[run_id], roots[run_id])
        todo += below[run_id]
    return roots


def successful_edits(db: sqlite3.Connection, run: Run) -> list[Call]:
    """The calls of a run and of its subagents that changed files, in the order in which they ended."""
    run_ids = [each for each, root in root_runs(db, run.session_id).items() if root == run.id]
    where = f"""
        {_OF_RUNS} AND status = 'ok'
        AND (family = 'write' OR EXISTS (SELECT 1 FROM patches WHERE patches.id = calls.id))
        ORDER BY end_ts, place, id
    """
    return select(db, Call, where, {"ids": json.dumps(run_ids)})


def failure_counts(db: sqlite3.Connection, session_id: str) -> dict[str, int]:
    """How many calls failed in each of a session's runs, with its subagents. Runs with none are left out."""
    roots = root_runs(db, session_id)
    query = f"SELECT run_id FROM calls WHERE {_OF_RUNS} AND {FAILED}"
    return Counter(roots[run_id] for (run_id,) in db.execute(query, {"ids": json.dumps(list(roots))}))
