"""Routes for the page's Chat view, its list of subagents, and its keys that step through calls."""

import sqlite3
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from starlette.responses import Response

from runfall.api.backend import Backend, ReadBackend, as_response
from runfall.api.endpoint import Endpoint
from runfall.api.history import complete_session
from runfall.api.paging import PageQuery
from runfall.api.sessions import get_session
from runfall.model import Call, Message, Notice, Role, Run, Session
from runfall.render.tree import Body, message_body
from runfall.store import queries, transcript
from runfall.store.changes import read_log
from runfall.store.transcript import Page, Pager
from runfall.text import without_escapes

# How much of a message is rendered, by its role or notice. Any other is sent only as a preview.
EXCERPT_CHARS = {"user": 2_000, "assistant": 12_000, "error": 2_000, "command": 2_000, "output": 600}
EXCERPT_LINES = 20  # of any text but a reply
PREVIEW_CHARS = 160


class TranscriptQuery(PageQuery, kw_only=True):
    """The default is the last page. `after` and `before` take an entry's `index`, a dot and its `id`."""

    before: str | None = None
    around: Annotated[str, Meta(description="A message or a run. If it is gone, the last page.")] | None = (
        None
    )
    first: bool = False
    since: Annotated[int, Meta(ge=0, lt=2**62, description="Only changes after this `rev`.")] | None = None


class Entry(Struct, kw_only=True):
    """A message as the transcript shows it. `preview` is null where its text was not sent along."""

    id: str
    run_id: str | None
    index: int
    role: Role
    ts: int
    call_id: str | None
    rev: int
    preview: str | None
    chars: int
    whole: bool  # whether `tree` holds the whole text
    tree: Any = None
    notice: Notice | None = None


class Stretch(Struct, kw_only=True):
    """Entries with their calls and runs. With `since`, `later` says that more has changed."""

    entries: list[Entry]
    calls: list[Call]
    runs: list[Run]
    removed: list[str]
    earlier: bool
    later: bool
    rev: int


class Subagents(Struct):
    sessions: list[Session]
    calls: list[Call]


class NeighbourQuery(Struct):
    to: transcript.Direction
    start: str | None = msgspec.field(default=None, name="from")


class Neighbour(Struct):
    call: Call | None


async def get_transcript(backend: Backend, id: str, query: TranscriptQuery) -> Response:
    """A stretch of a session's messages, without results, and with prompts and replies rendered."""
    if query.since is None:
        await complete_session(backend, id)
    return as_response(await read_transcript(backend, id, query))


async def read_transcript(backend: ReadBackend, id: str, query: TranscriptQuery) -> Stretch:
    stretch, bodies = await backend.read(lambda db: _stretch(db, id, query))
    # The newest are rendered first, so that the oldest stay plain if time runs out.
    entries = [entry for entry in reversed(stretch.entries) if entry.id in bodies]
    trees = await backend.renderer.render(bodies[entry.id] for entry in entries)
    for entry, tree in zip(entries, trees, strict=True):
        entry.tree = tree
    return stretch


def list_subagents(db: sqlite3.Connection, id: str) -> Subagents:
    """A session's subagents at any depth, and the calls that launched any."""
    get_session(db, id)
    return Subagents(queries.descendants(db, id), transcript.subagent_calls(db, id))


def get_neighbour(db: sqlite3.Connection, id: str, query: NeighbourQuery) -> Neighbour:
    """The session's call that is next after another, or before it, or the next that failed."""
    get_session(db, id)
    start = next(iter(queries.calls(db, [query.start])), None) if query.start else None
    return Neighbour(transcript.neighbour(db, id, start, query.to))


def _stretch(db: sqlite3.Connection, id: str, query: TranscriptQuery) -> tuple[Stretch, dict[str, Body]]:
    get_session(db, id)
    messages, earlier, later = _page(db, id, query)
    excerpts = {
        message.id: message_body(message, _excerpt(message.text, chars, message.role))
        for message in messages
        if message.text and (chars := EXCERPT_CHARS.get(message.notice or message.role))
    }
    run_ids = {message.run_id for message in messages if message.run_id}
    stretch = Stretch(
        entries=[_entry(message, excerpts.get(message.id)) for message in messages],
        calls=queries.calls(db, {message.call_id for message in messages if message.call_id}),
        runs=[run for run_id in run_ids if (run := queries.run(db, run_id))],
        removed=[] if query.since is None else transcript.removed_messages(db, id, query.since),
        earlier=earlier,
        later=later,
        rev=read_log(db).rev,
    )
    return stretch, excerpts


def _page(db: sqlite3.Connection, id: str, query: TranscriptQuery) -> Page:
    """Returns the messages that the query asks for, oldest first."""
    pager, around = Pager(db, id, dialogue=True), query.around
    if query.since is not None:
        changed = transcript.changed_messages(db, id, query.since, query.limit + 1)
        return Page(changed[: query.limit], False, len(changed) > query.limit)
    if around and (middle := queries.message_key(db, id, around) or transcript.run_start(db, id, around)):
        return pager.around(middle, query.limit)
    if query.after or query.first:
        return pager.after(query.start(), query.limit)
    return pager.after(PageQuery(after=query.before).start(), query.limit, backwards=True).reversed()


def _excerpt(text: str, chars: int, role: Role) -> str:
    """Cuts a text that is much longer than `chars` or `EXCERPT_LINES`, at a line end if one is near."""
    if role != "assistant" and text.count("\n") > 2 * EXCERPT_LINES:
        text = "\n".join(text.split("\n", EXCERPT_LINES)[:EXCERPT_LINES])
    if len(text) <= chars * 1.25:
        return text
    return text[: max(text.rfind("\n", 0, chars), chars * 3 // 4)]


def _entry(message: Message, excerpt: Body | None) -> Entry:
    text = message.text
    return Entry(
        id=message.id,
        run_id=message.run_id,
        index=message.index,
        role=message.role,
        ts=message.ts,
        call_id=message.call_id,
        rev=message.rev,
        preview=text and " ".join(without_escapes(text[: 4 * PREVIEW_CHARS]).split())[:PREVIEW_CHARS],
        chars=len(text or ""),
        whole=(excerpt.text if excerpt else "") == (text or ""),
        notice=message.notice,
    )


ENDPOINTS = [
    Endpoint("/api/sessions/{id}/transcript", get_transcript, Stretch, TranscriptQuery),
    Endpoint("/api/sessions/{id}/subagents", list_subagents, Subagents),
    Endpoint("/api/sessions/{id}/step", get_neighbour, Neighbour, NeighbourQuery),
]
