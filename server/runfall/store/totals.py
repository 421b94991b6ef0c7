"""Sums up one session's time, calls and tokens."""

import heapq
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter

from msgspec import Struct
from msgspec.structs import asdict

from runfall.model import Call, Family, Run, Session, TimeSpent, Usage
from runfall.store import queries
from runfall.timeline.time_spent import add_up, counted_once, inferred_ms, until

SLOWEST_CALLS = 10
FAILED = "'error' IN (status, background_status)"
RAN_MS = """iif(status = 'denied', NULL, max(
    0, iif(background_status IS NULL, end_ts, background_end_ts) - start_ts - waiting_ms - queued_ms
))"""

Lengths = Sequence[tuple[Call, int | None]]  # each call, with the time that it counts for


class ToolTotals(Struct, kw_only=True):
    """One tool's calls. Each counts in full, also where they overlap."""

    name: str
    family: Family
    calls: int = 0
    failures: int = 0
    total_ms: int = 0
    max_ms: int = 0


class RankedCall(Call, kw_only=True):
    ran_ms: int  # with its background work, and without waiting or queueing; if it is still at work, so far


class SubtreeTotals(Struct, kw_only=True):
    """The work of a session and of its subagents. A call counts for as long as it ran, by `ran_ms`."""

    call_count: int
    failure_count: int
    time: TimeSpent  # no moment counts twice, and a live run counts until now
    inferred_waiting_ms: int
    slowest: list[RankedCall]
    tools: list[ToolTotals]


class Totals(Struct, kw_only=True):
    """A session's own work. The fields with `subagent` in their names cover its subagents at any depth."""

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
    with_subagents: SubtreeTotals


def session_totals(db: sqlite3.Connection, session: Session, now: int) -> Totals:
    subtree = [session, *queries.descendants(db, session.id)]
    runs = {each.id: queries.runs(db, each.id)[::-1] for each in subtree}
    calls = queries.calls_of_runs(db, [run.id for each in runs.values() for run in each])
    own = [call for call in calls if call.session_id == session.id]
    lengths = [(call, call.end_ts - call.start_ts if call.end_ts else None) for call in own]
    tools = _by_tool(lengths, lambda call: call.status == "error")
    clocks = {each.id: now for each in subtree if each.state in ("working", "waiting")}
    return Totals(
        session_id=session.id,
        run_count=len(runs[session.id]),
        call_count=len(own),
        failure_count=sum(tool.failures for tool in tools),
        time=add_up(run.time for run in runs[session.id]),
        slowest=[call for call, _ in _slowest(lengths)],
        tools=tools,
        usage=session.usage,
        usage_with_subagents=_usage([each.usage for each in subtree]),
        subagent_count=len(subtree) - 1,
        with_subagents=_subtree_totals(session.id, runs, calls, clocks),
    )


def ran_ms(call: Call) -> int | None:
    """How long a call and its background work ran, if it ran and has ended. `RAN_MS` is the same in SQL."""
    end_ts = (call.background or call).end_ts
    if end_ts is None or call.status == "denied":
        return None
    return max(0, end_ts - call.start_ts - call.waiting_ms - call.queued_ms)


def has_failed(call: Call) -> bool:
    """`FAILED` is the same in SQL."""
    return "error" in (call.status, call.background and call.background.status)


def _subtree_totals(
    session_id: str, runs: Mapping[str, list[Run]], calls: list[Call], clocks: Mapping[str, int]
) -> SubtreeTotals:
    """`clocks` has the present time for each session that is active."""
    by_id = {run.id: run for each in runs.values() for run in each}
    # A poll would count the time of its background work again.
    lengths = [
        (
            call,
            None
            if call.polls_call_id
            else _ran_so_far(call, by_id[call.run_id], clocks.get(call.session_id)),
        )
        for call in calls
    ]
    tools = _by_tool(lengths, has_failed)
    own_runs = [until(run, clocks.get(session_id, 0)) for run in runs[session_id]]
    return SubtreeTotals(
        call_count=len(calls),
        failure_count=sum(tool.failures for tool in tools),
        time=add_up(counted_once(own_runs)),
        inferred_waiting_ms=sum(map(inferred_ms, own_runs)),
        slowest=[RankedCall(**asdict(call), ran_ms=ms) for call, ms in _slowest(lengths)],
        tools=tools,
    )


def _ran_so_far(call: Call, run: Run, now: int | None) -> int | None:
    if now is None or (call.background or call).status != "open":
        return ran_ms(call)
    if call.background:
        return max(0, now - call.start_ts - call.waiting_ms - call.queued_ms)
    waited_until = [wait.end_ts or now for wait in run.waits if wait.call_id == call.id]
    return max(0, now - max([call.exec_ts or call.start_ts, *waited_until]))


def _slowest(lengths: Lengths) -> list[tuple[Call, int]]:
    return heapq.nlargest(
        SLOWEST_CALLS, ((call, ms) for call, ms in lengths if ms is not None), key=itemgetter(1)
    )


def _by_tool(lengths: Lengths, is_failure: Callable[[Call], bool]) -> list[ToolTotals]:
    tools: dict[tuple[str, Family], ToolTotals] = {}
    for call, ms in lengths:
        tool = tools.setdefault((call.name, call.family), ToolTotals(name=call.name, family=call.family))
        tool.calls += 1
        tool.failures += is_failure(call)
        tool.total_ms += ms or 0
        tool.max_ms = max(tool.max_ms, ms or 0)
    return sorted(tools.values(), key=lambda tool: (-tool.total_ms, tool.name))


def _usage(parts: Sequence[Usage]) -> Usage:
    costs = [part.cost_usd for part in parts if part.cost_usd is not None]
    return Usage(
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        cache_read_tokens=sum(part.cache_read_tokens for part in parts),
        cache_write_tokens=sum(part.cache_write_tokens for part in parts),
        cost_usd=sum(costs) if costs else None,
    )
