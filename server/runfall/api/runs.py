"""Routes for runs and their calls."""

import sqlite3
from typing import Annotated

import msgspec
from starlette.responses import Response

from runfall.api.backend import Backend
from runfall.api.endpoint import Endpoint
from runfall.api.errors import not_found
from runfall.api.history import complete_session
from runfall.api.paging import PageQuery, cut
from runfall.api.sessions import get_session
from runfall.model import Call, FullCall, Run
from runfall.store import queries, run_trees
from runfall.store.queries import Key


class RunsQuery(PageQuery, kw_only=True):
    has_calls: Annotated[bool, msgspec.Meta(description="Only runs that have calls.")] = False
    calls: Annotated[bool, msgspec.Meta(description="With `false`, `tool_calls` is left empty.")] = True


class RunWithCalls(Run, kw_only=True):
    """A run and its calls, in the order that the model asked for them."""

    tool_calls: list[Call]


class Runs(msgspec.Struct):
    runs: list[RunWithCalls]
    next: str | None


class RunFailures(msgspec.Struct):
    failures: dict[str, int]


async def list_runs(backend: Backend, id: str, query: RunsQuery) -> Response:
    """A session's runs with their calls, newest first."""
    await complete_session(backend, id)
    return await backend.answer(lambda db: _runs(db, id, query))


def get_run(db: sqlite3.Connection, id: str) -> RunWithCalls:
    """One run with its calls."""
    if run := queries.run(db, id):
        return _joined([run], queries.calls_of_runs(db, [id]))[0]
    raise not_found("run", id)


def get_failures(db: sqlite3.Connection, id: str) -> RunFailures:
    """How many calls failed, by the id of each of a session's runs that has any. Subagents count too."""
    get_session(db, id)
    return RunFailures(run_trees.failure_counts(db, id))


def get_call(db: sqlite3.Connection, id: str) -> FullCall:
    """One call with its input and its result."""
    if call := queries.full_call(db, id):
        return call
    raise not_found("call", id)


def _runs(db: sqlite3.Connection, session_id: str, query: RunsQuery) -> Runs:
    get_session(db, session_id)
    found = queries.runs(db, session_id, query.start(), query.limit + 1, has_calls=query.has_calls)
    runs, next_page = cut(found, query.limit, lambda run: Key(run.idx, run.id))
    calls = queries.calls_of_runs(db, [run.id for run in runs]) if query.calls else []
    return Runs(_joined(runs, calls), next_page)


def _joined(runs: list[Run], calls: list[Call]) -> list[RunWithCalls]:
    joined = {run.id: RunWithCalls(**msgspec.structs.asdict(run), tool_calls=[]) for run in runs}
    for call in calls:
        joined[call.run_id].tool_calls.append(call)
    return list(joined.values())


ENDPOINTS = [
    Endpoint("/api/sessions/{id}/runs", list_runs, Runs, RunsQuery),
    Endpoint("/api/sessions/{id}/failures", get_failures, RunFailures),
    Endpoint("/api/runs/{id}", get_run, RunWithCalls),
    Endpoint("/api/calls/{id}", get_call, FullCall),
]
