"""Adds up calls by command and by approval, and lists the calls behind each figure."""

import json
import sqlite3
from collections import Counter
from statistics import median
from typing import Annotated, Literal

from msgspec import Meta, Struct

from runfall.insights import tokens
from runfall.insights.scope import Filter, Scope
from runfall.model import Call, Family
from runfall.store import queries
from runfall.store.totals import FAILED, RAN_MS

_IN_RUNS = "run_id IN (SELECT value FROM json_each(:runs)) AND +rev > 0"
_ASKED = "(waiting_ms > 0 OR status = 'denied')"
_SUBJECT = "coalesce(command, name)"


class CommandTotals(Struct, kw_only=True):
    """The calls of one command. Each counts in full, with its background work, also where they overlap."""

    command: str
    count: int
    failures: int
    total_ms: int  # without waiting and queueing
    median_ms: int  # of those that ran and have ended
    waiting_ms: int


class Approval(Struct, kw_only=True):
    """The calls of one command, or of another tool, that waited for the person or were denied."""

    subject: str
    count: int
    denied: int
    waiting_ms: int
    inferred_ms: int  # the part of `waiting_ms` that was inferred


class CallsFilter(Filter, kw_only=True):
    command: str | None = None
    approval: Annotated[str, Meta(description="The `subject` of an approval.")] | None = None
    model: Annotated[str, Meta(description="Calls of the sessions that used this model.")] | None = None
    family: Family | None = None
    only: Literal["failed", "asked"] | None = None
    limit: Annotated[int, Meta(ge=1, le=1000, description="How many calls at most.")] = 100


def by_command(db: sqlite3.Connection, scope: Scope) -> list[CommandTotals]:
    query = f"""
        SELECT command, count(*), count(*) FILTER (WHERE {FAILED}), sum(waiting_ms),
            json_group_array({RAN_MS})
        FROM calls WHERE {_IN_RUNS} AND command IS NOT NULL GROUP BY command
    """
    found = []
    for command, count, failures, waiting_ms, listed in db.execute(query, {"runs": scope.run_ids}):
        lengths = [ms for ms in json.loads(listed) if ms is not None]
        found.append(
            CommandTotals(
                command=command,
                count=count,
                failures=failures,
                total_ms=sum(lengths),
                median_ms=round(median(lengths)) if lengths else 0,
                waiting_ms=waiting_ms,
            )
        )
    return sorted(found, key=lambda each: (-each.total_ms, each.command))


def approvals(db: sqlite3.Connection, scope: Scope) -> list[Approval]:
    inferred_ms = Counter[str | None]()
    for wait in (wait for run in scope.runs for wait in run.waits if wait.inferred and wait.end_ts):
        inferred_ms[wait.call_id] += (wait.end_ts or 0) - wait.start_ts
    query = f"SELECT id, {_SUBJECT}, status, waiting_ms FROM calls WHERE {_IN_RUNS} AND {_ASKED}"
    found: dict[str, Approval] = {}
    for call_id, subject, status, waiting_ms in db.execute(query, {"runs": scope.run_ids}):
        row = found.setdefault(
            subject, Approval(subject=subject, count=0, denied=0, waiting_ms=0, inferred_ms=0)
        )
        row.count += 1
        row.denied += status == "denied"
        row.waiting_ms += waiting_ms
        row.inferred_ms += min(waiting_ms, inferred_ms[call_id])
    return sorted(found.values(), key=lambda each: (-each.waiting_ms, each.subject))


def matching(db: sqlite3.Connection, wanted: CallsFilter) -> tuple[list[Call], int]:
    """The longest calls, or for approvals those that waited longest, and how many there are in all."""
    scope = Scope(db, wanted)
    is_about_waits = wanted.approval is not None or wanted.only == "asked"
    terms = {
        "command = :command": wanted.command is not None,
        f"{_SUBJECT} = :subject": wanted.approval is not None,
        "family = :family": wanted.family is not None,
        FAILED: wanted.only == "failed",
        _ASKED: is_about_waits,
    }
    where = " AND ".join([_IN_RUNS, *(term for term, applies in terms.items() if applies)])
    values = {
        "runs": scope.run_ids if wanted.model is None else _runs_with_model(db, scope, wanted.model),
        "command": wanted.command,
        "subject": wanted.approval,
        "family": wanted.family,
        "limit": wanted.limit,
    }
    (count,) = db.execute(f"SELECT count(*) FROM calls WHERE {where}", values).fetchone()
    order = "waiting_ms" if is_about_waits else RAN_MS
    # The inner query ranks by the index alone, so only the rows that are returned are read.
    best = f"SELECT rev FROM calls WHERE {where} ORDER BY {order} DESC, rev LIMIT :limit"
    return queries.select(db, Call, f"rev IN ({best}) ORDER BY {order} DESC, rev", values), count


def _runs_with_model(db: sqlite3.Connection, scope: Scope, model: str) -> str:
    users = {each.session_id for each in tokens.spending(db, scope) if each.model == model}
    return json.dumps([run.id for run in scope.runs if run.session_id in users])
