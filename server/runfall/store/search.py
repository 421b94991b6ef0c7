"""Searches the store, newest first. It scans, so ingestion keeps no index.

A scan goes in short steps, each in a read transaction of its own, because the WAL grows while one is open.
Sessions overlap in time, so their messages are merged, and a session is listed only when the scan reaches
its last activity. A frame of bodies is ruled out as a whole, which is all that most frames cost.
"""

import sqlite3
import time
from functools import cache
from typing import NamedTuple

from runfall.paths import project_of
from runfall.store import hits
from runfall.store.bodies import Unpacker
from runfall.store.hits import Hit
from runfall.store.phrase import Phrase
from runfall.store.queries import SUBTREE, Key

STEP_SECONDS = 0.025
FRAMES_KEPT = 32  # the scan alternates between the frames of sessions that ran at the same time

_NEWEST = Key(2**63 - 1, "")
_TITLE = -1

_SESSIONS = f"""
SELECT last_ts, id, iif(json_valid(CAST(row AS TEXT)), json_extract(CAST(row AS TEXT), '$.start_ts'), 0),
    cwd, CAST(title AS BLOB)
FROM sessions WHERE row IS NOT NULL AND (:session IS NULL OR id IN ({SUBTREE} SELECT id FROM subtree))
ORDER BY last_ts, id
"""
# A time is clamped to its session's span, so that the merge and its cursor can rely on that span.
_MESSAGES = """
SELECT min(max(ts, :start), :last) AS at, id, CAST(words AS BLOB), iif(role = 'tool_call', tool_name, NULL),
    body_id, body_start, body_end
FROM messages WHERE session_id = :session AND +rev > 0 AND (at, id) < (:order, :id)
AND (role IN ('user', 'assistant', 'tool_call', 'tool_result') OR notice IS NOT NULL)
"""


class _Session(NamedTuple):
    last_ts: int
    id: str
    start_ts: int
    title: bytes | None


# Its time, id, words, tool, and its body's frame, start and end. A title has its session's id, and
# `_TITLE` for an end.
_Candidate = tuple[int, str, bytes | None, str | None, int | None, int, int]


class Scan:
    """One search. `position` is the last thing it looked at, from which another scan can go on."""

    def __init__(
        self,
        db: sqlite3.Connection,
        text: str,
        after: Key | None = None,
        *,
        session: str | None = None,
        project: str | None = None,
    ) -> None:
        self.found: list[tuple[Key, Hit]] = []
        self.position = after or _NEWEST
        self._phrase = Phrase(text)
        self._names_tool = cache(lambda name: bool(name and self._phrase.find(name)))
        self._sessions = [
            _Session(last_ts, id, min(start_ts or 0, last_ts), title)
            for last_ts, id, start_ts, cwd, title in db.execute(_SESSIONS, {"session": session})
            if project in (None, project_of(cwd))
        ]
        # Both lists are sorted oldest first, and are taken from the end.
        self._unlisted = [each for each in self._sessions if each.start_ts <= self.position.order]
        self._candidates: list[_Candidate] = []
        self._frame_may_match: dict[int, bool] = {}

    @property
    def done(self) -> bool:
        return not self._unlisted and not self._candidates

    def count_sessions(self) -> tuple[int, int]:
        """Returns how many sessions have been searched to their start, and how many there are."""
        searched = sum(self.done or each.start_ts > self.position.order for each in self._sessions)
        return searched, len(self._sessions)

    def step(self, db: sqlite3.Connection, limit: int) -> None:
        """Goes on for a moment, or until `limit` hits are found in all."""
        deadline = time.monotonic() + STEP_SECONDS
        bodies = Unpacker(db, FRAMES_KEPT)
        candidates, unlisted = self._candidates, self._unlisted
        while (candidates or unlisted) and len(self.found) < limit:
            if unlisted and (not candidates or unlisted[-1].last_ts >= candidates[-1][0]):
                self._list(db, unlisted.pop())
            else:
                self._examine(db, candidates.pop(), bodies)
            if time.monotonic() > deadline:
                break

    def _list(self, db: sqlite3.Connection, session: _Session) -> None:
        span = {"session": session.id, "start": session.start_ts, "last": session.last_ts}
        self._candidates += db.execute(_MESSAGES, span | self.position._asdict())
        if (session.last_ts, session.id) < self.position:
            self._candidates.append((session.last_ts, session.id, session.title, None, None, 0, _TITLE))
        self._candidates.sort()

    def _examine(self, db: sqlite3.Connection, candidate: _Candidate, bodies: Unpacker) -> None:
        ts, id, words, tool, frame, start, end = candidate
        self.position = Key(ts, id)
        if not (
            (words and self._phrase.may_be_in(words))
            or (frame is not None and self._body_may_match(bodies, frame, start, end))
            or self._names_tool(tool)
        ):
            return
        if end == _TITLE:
            hit = hits.in_title(db, id, self._phrase)
        else:
            hit = hits.in_message(db, id, (words or b"").decode(errors="replace"), self._phrase, bodies)
        if hit:
            self.found.append((self.position, hit))

    def _body_may_match(self, bodies: Unpacker, frame: int, start: int, end: int) -> bool:
        if frame not in self._frame_may_match:
            self._frame_may_match[frame] = self._phrase.may_be_in(bodies.read(frame, 0, None) or b"")
        return self._frame_may_match[frame] and self._phrase.may_be_in(bodies.read(frame, start, end) or b"")
