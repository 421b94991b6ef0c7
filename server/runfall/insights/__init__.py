"""Where the time and the tokens went, across sessions. It only reads the store."""

import sqlite3
from datetime import tzinfo

from msgspec import Struct

from runfall.insights import calls, time, tokens
from runfall.insights.calls import Approval, CommandTotals
from runfall.insights.scope import Choices, Filter, Scope
from runfall.insights.time import Day
from runfall.insights.tokens import Cost, ModelTotals
from runfall.model import TimeSpent
from runfall.timeline.time_spent import add_up, inferred_ms


class Insights(Struct, kw_only=True):
    """The runs that began in a period. A subagent's time is inside its parent's, and its calls count too."""

    session_count: int  # without subagents, like `run_count` and the times
    run_count: int
    time: TimeSpent
    inferred_waiting_ms: int  # the part of `time.waiting_ms` that was inferred
    idle_ms: int  # from the end of a run to the person's next prompt, where that came within 30 minutes
    days: list[Day]  # those with a run, oldest first
    commands: list[CommandTotals]  # by `total_ms`
    approvals: list[Approval]  # by `waiting_ms`
    models: list[ModelTotals]  # by cost, then by tokens
    cost: Cost
    choices: Choices


def gather(db: sqlite3.Connection, wanted: Filter, zone: tzinfo | None) -> Insights:
    """Days are those of `zone`, or else of this machine."""
    scope = Scope(db, wanted)
    timed = list(time.of_runs(scope))
    models, cost = tokens.by_model(db, scope)
    return Insights(
        session_count=len({each.run.session_id for each in timed}),
        run_count=len(timed),
        time=add_up(each.time for each in timed),
        inferred_waiting_ms=sum(inferred_ms(each.run) for each in timed),
        idle_ms=sum(each.idle_ms for each in timed),
        days=time.by_day(timed, zone),
        commands=calls.by_command(db, scope),
        approvals=calls.approvals(db, scope),
        models=models,
        cost=cost,
        choices=scope.choices,
    )
