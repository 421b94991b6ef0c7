"""Routes for the files that a run changed. Diffs are worked out on demand, from what is stored."""

import sqlite3
from collections.abc import Iterator
from functools import cache, partial
from typing import Annotated, Any

import msgspec
from starlette.responses import Response

from runfall.agents import installed
from runfall.api.backend import ReadBackend, as_response
from runfall.api.endpoint import Endpoint
from runfall.api.errors import not_found
from runfall.paths import resolved
from runfall.render.edits import Edit, edits_of
from runfall.store import queries, rows, run_trees
from runfall.store.bodies import Unpacker


class ChangedFile(msgspec.Struct):
    """`added` and `removed` are lines, summed over the calls, which are in the order in which they ended."""

    path: str
    added: int = 0
    removed: int = 0
    call_ids: list[str] = []


class ChangedFiles(msgspec.Struct):
    """`unlisted` counts the edits that succeeded but name no file, as when bodies are withheld."""

    files: list[ChangedFile]
    unlisted: int


class DiffsQuery(msgspec.Struct, kw_only=True):
    path: Annotated[str, msgspec.Meta(description="One of the run's changed files.")]


class Diff(msgspec.Struct):
    call_id: str
    tree: Any


class Diffs(msgspec.Struct):
    diffs: list[Diff]


def get_changes(db: sqlite3.Connection, id: str) -> ChangedFiles:
    """The files that a run and its subagents edited with success. Shell commands may have changed more."""
    files: dict[str, ChangedFile] = {}
    unlisted = 0
    for call_id, edits in _edits_by_call(db, id):
        unlisted += not edits
        for edit in edits:
            file = files.setdefault(edit.path, ChangedFile(edit.path))
            file.added += edit.added
            file.removed += edit.removed
            if call_id not in file.call_ids[-1:]:
                file.call_ids.append(call_id)
    return ChangedFiles(list(files.values()), unlisted)


async def get_diffs(backend: ReadBackend, id: str, query: DiffsQuery) -> Response:
    """A run's edits of one file, in order, as token trees."""
    edits = await backend.read(partial(_edits_of_file, run_id=id, path=query.path))
    trees = await backend.renderer.render([edit.body for _, edit in edits])
    return as_response(Diffs([Diff(call_id, tree) for (call_id, _), tree in zip(edits, trees, strict=True)]))


def _edits_of_file(db: sqlite3.Connection, run_id: str, path: str) -> list[tuple[str, Edit]]:
    by_call = _edits_by_call(db, run_id)
    return [(call_id, edit) for call_id, edits in by_call for edit in edits if edit.path == path]


def _edits_by_call(db: sqlite3.Connection, run_id: str) -> Iterator[tuple[str, list[Edit]]]:
    """Each call's id with its edits. Their paths are resolved, so that one file has one name."""
    if not (run := queries.run(db, run_id)):
        raise not_found("run", run_id)
    bodies, session_named = Unpacker(db), cache(partial(queries.session, db))
    for call in run_trees.successful_edits(db, run):
        if session := session_named(call.session_id):
            full, agent = rows.full_call(db, call, bodies), installed().get(session.agent)
            edits = edits_of(full, rows.patch(db, call), agent)
            yield call.id, [edit._replace(path=resolved(edit.path, session.cwd)) for edit in edits]


ENDPOINTS = [
    Endpoint("/api/runs/{id}/changes", get_changes, ChangedFiles),
    Endpoint("/api/runs/{id}/diffs", get_diffs, Diffs, DiffsQuery),
]
