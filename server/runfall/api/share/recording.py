"""Asks the page's routes for everything in a session or a run. `web/saved/answers.js` plays it back."""

import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import msgspec
from starlette.responses import Response

from runfall import __version__
from runfall.api import changes, chat, rendering, runs, sessions
from runfall.api.backend import ReadBackend, as_response
from runfall.api.errors import ApiError
from runfall.api.paging import format_key
from runfall.api.share.masker import Masker
from runfall.api.status import Status, agent_facts
from runfall.clock import wall_clock
from runfall.model import Call, Run, Session
from runfall.store import queries, run_trees, transcript
from runfall.store.queries import Key

PAGE = 20  # few enough that the renderer's time for one request never runs out
_LEFT_OUT = dict.fromkeys(("process", "resume_command", "quota"))  # they describe the machine and the account

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class MaskingBackend(ReadBackend):
    """Masks what it reads, before that is rendered, as highlighting splits a secret."""

    masker: Masker = field(default_factory=Masker)

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        masked: T = await self.on_thread(partial(self.masker.mask, await ReadBackend.read(self, query)))
        return masked


class Recording(msgspec.Struct, kw_only=True):
    session_id: str
    run_id: str | None
    now: int
    status: Status
    sessions: list[Session]
    runs: list[Run]
    calls: list[Call]
    entries: dict[str, list[chat.Entry]] = {}  # by session
    answers: dict[str, Any] = {}  # by path


async def record(backend: ReadBackend, session_id: str, run_id: str | None) -> Recording:
    """Each answer is read in a transaction of its own. A row that is removed meanwhile is left out."""
    recording = await backend.read(partial(_rows, session_id=session_id, run_id=run_id))
    recorder = _Recorder(backend, recording)
    for session in recording.sessions:
        with suppress(ApiError):
            await recorder.add_session(session.id)
    for run in recording.runs:
        with suppress(ApiError):
            await recorder.add_changes(run.id)
    for call in recording.calls:
        with suppress(ApiError):
            await recorder.add(f"calls/{call.id}/rendered", rendering.get_rendered_call(backend, call.id))
    return recording


def _rows(db: sqlite3.Connection, session_id: str, run_id: str | None) -> Recording:
    top = msgspec.structs.replace(sessions.get_session(db, session_id), parent_session_id=None)
    members = [top, *queries.descendants(db, session_id)]
    kept = [run for member in members for run in queries.runs(db, member.id)]
    if run_id:
        roots = run_trees.root_runs(db, session_id)
        kept = [run for run in kept if roots.get(run.id) == run_id]
        members = [member for member in members if any(run.session_id == member.id for run in kept)]
    return Recording(
        session_id=session_id,
        run_id=run_id,
        now=wall_clock(),
        status=Status(
            version=__version__, indexing=False, sources=[], agents=agent_facts(), export_formats=[]
        ),
        sessions=[msgspec.structs.replace(each, **_LEFT_OUT) for each in members],
        runs=kept,
        calls=queries.calls_of_runs(db, [run.id for run in kept]),
    )


@dataclass(frozen=True, slots=True)
class _Recorder:
    backend: ReadBackend
    recording: Recording

    async def add(self, path: str, answer: Awaitable[Response]) -> None:
        self._keep(path, await answer)

    async def add_session(self, id: str) -> None:
        backend, recording = self.backend, self.recording
        run_ids = {run.id for run in recording.runs}
        failures = (await backend.read(partial(runs.get_failures, id=id))).failures
        counts = {run_id: count for run_id, count in failures.items() if run_id in run_ids}
        self._keep(f"sessions/{id}/failures", runs.RunFailures(counts))
        if not recording.run_id:
            self._keep(f"sessions/{id}/totals", await backend.read(partial(sessions.get_totals, id=id)))
        await self._add_transcript(id, run_ids if recording.run_id else None)

    async def add_changes(self, id: str) -> None:
        changed = await self.backend.read(partial(changes.get_changes, id=id))
        self._keep(f"runs/{id}/changes", changed)
        for file in changed.files:
            diffs = changes.get_diffs(self.backend, id, changes.DiffsQuery(path=file.path))
            await self.add(f"runs/{id}/diffs?path={file.path}", diffs)

    async def _add_transcript(self, id: str, run_ids: set[str] | None) -> None:
        keys = await self.backend.read(lambda db: transcript.dialogue_keys(db, id, run_ids))
        entries = self.recording.entries[id] = []
        for start in range(0, len(keys), PAGE):
            page = keys[start : start + PAGE]
            just_before = format_key(Key(page[0].order, page[0].id[:-1]))
            query = chat.TranscriptQuery(after=just_before, limit=len(page))
            stretch = await chat.read_transcript(self.backend, id, query)
            entries += (entry for entry in stretch.entries if (entry.index, entry.id) in page)
        for entry in entries:
            if entry.role != "tool_call":
                whole = rendering.get_rendered_message(self.backend, entry.id)
                await self.add(f"messages/{entry.id}/rendered", whole)

    def _keep(self, path: str, answer: object) -> None:
        self.recording.answers[f"api/{path}"] = msgspec.Raw(bytes(as_response(answer).body))
