"""Sums up one session's time, calls and tokens."""

import heapq
import sqlite3
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from runfall.model import Call, Family, Run, Session, TimeSpent, Usage
from runfall.store import queries

SLOWEST_CALLS = 10


class ToolTotals(Struct, kw_only=True):
    """One tool's calls. Times are those of finished calls, each in full, also where they overlap."""

    name: str
    family: Family
    calls: int = 0
    failures: int = 0
    total_ms: int = 0
    max_ms: int = 0


class Totals(Struct, kw_only=True):
    """A session's own work, but for `usage_with_subagents` and `subagent_count`, which go to any depth."""

    session_id: str
    run_count: int
    call_count: int
    failure_count: int
    time: TimeSpent
    slowest: list[Call]
    tools: list[ToolTotals]
    usage: Usage
    usage_with_subagents: Usage
    subagent_count: int


def session_totals(db: sqlite3.Connection, session: Session) -> Totals:
    runs = queries.runs(db, session.id, None, queries.ALL)
    calls = queries.calls_of_runs(db, [run.id for run in runs])
    subagents = queries.sessions(db, {"under": session.id}, None, queries.ALL)
    tools = _by_tool(calls)
    return Totals(
        session_id=session.id,
        run_count=len(runs),
        call_count=len(calls),
        failure_count=sum(tool.failures for tool in tools),
        time=_time(runs),
        slowest=heapq.nlargest(SLOWEST_CALLS, (c for c in calls if c.end_ts is not None), key=_duration),
        tools=tools,
        usage=session.usage,
        usage_with_subagents=_usage([each.usage for each in (session, *subagents)]),
        subagent_count=len(subagents),
    )


def _duration(call: Call) -> int:
    return 0 if call.end_ts is None else call.end_ts - call.start_ts


def _by_tool(calls: Sequence[Call]) -> list[ToolTotals]:
    tools: dict[tuple[str, Family], ToolTotals] = {}
    for call in calls:
        tool = tools.setdefault((call.name, call.family), ToolTotals(name=call.name, family=call.family))
        tool.calls += 1
        tool.failures += call.status == "error"
        tool.total_ms += _duration(call)
        tool.max_ms = max(tool.max_ms, _duration(call))
    return sorted(tools.values(), key=lambda tool: (-tool.total_ms, tool.name))


def _time(runs: Sequence[Run]) -> TimeSpent:
    tools_ms: Counter[Family] = Counter()
    for run in runs:
        tools_ms.update(run.time.tools_ms)
    return TimeSpent(
        model_ms=sum(run.time.model_ms for run in runs),
        waiting_ms=sum(run.time.waiting_ms for run in runs),
        tools_ms=dict(tools_ms),
    )


def _usage(parts: Sequence[Usage]) -> Usage:
    costs = [part.cost_usd for part in parts if part.cost_usd is not None]
    return Usage(
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        cache_read_tokens=sum(part.cache_read_tokens for part in parts),
        cache_write_tokens=sum(part.cache_write_tokens for part in parts),
        cost_usd=sum(costs) if costs else None,
    )
