"""Tells a rollout's own new lines from a copy of its parent's history, and from lines written again."""

import re
import zlib

from msgspec import Struct

from runfall.agents.codex.records import Header, Line
from runfall.agents.fields import as_text, member

_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}")
_LAST_WITHOUT_PAGES = (0, 130)  # the latest release that is known to write only legacy rollouts
_REMEMBERED_TURNS = 200


class History(Struct, kw_only=True, omit_defaults=True):
    format: str = ""  # known once the header has been read
    migrated: bool = False
    subagent: str | None = None  # the subagent's id, until its own lines begin
    skipping: bool = False
    own_from_ordinal: int | None = None

    def begin(self, header: Header, line: Line) -> None:
        paginated = line.ordinal is not None
        self.format = "paginated rollout" if paginated else "legacy rollout"
        self.migrated = paginated and header.release is not None and header.release <= _LAST_WITHOUT_PAGES
        if header.parent:
            self.subagent = header.id
            self.own_from_ordinal = header.subagent_history_start_ordinal
            self.skipping = bool(header.forked_from_id or self.own_from_ordinal)

    def note_copy(self, header: Header) -> None:
        self.skipping |= self.subagent not in (None, header.id)

    def is_inherited(self, line: Line) -> bool:
        if self.subagent and self._begins_own_history(self.subagent, line):
            self.subagent, self.skipping = None, False
        return self.skipping

    def _begins_own_history(self, thread_id: str, line: Line) -> bool:
        """Also compares turn ids, because a migration sets `own_from_ordinal` to the end of the file."""
        if self.own_from_ordinal is not None and (line.ordinal or 0) >= self.own_from_ordinal:
            return True
        if not (turn_id := _started_turn(line)):
            return False
        comparable = _TIME_ORDERED_ID.fullmatch(turn_id) and _TIME_ORDERED_ID.fullmatch(thread_id)
        return turn_id > thread_id if comparable else self.own_from_ordinal is None


class Replay(Struct, kw_only=True, omit_defaults=True):
    """Detects lines that are written again: from a repeated turn start until a line with a new time."""

    turns: list[int] = []  # checksums of their ids
    newest_ts: int = 0
    under_way: bool = False

    def repeats(self, line: Line, ts: int) -> bool:
        if turn_id := _started_turn(line):
            checksum = zlib.crc32(turn_id.encode())
            self.under_way = checksum in self.turns
            if not self.under_way:
                self.turns = [*self.turns, checksum][-_REMEMBERED_TURNS:]
        if ts > self.newest_ts:
            self.newest_ts, self.under_way = ts, False
        return self.under_way


def _started_turn(line: Line) -> str:
    is_start = line.type == "event_msg" and member(line.payload, "type") in ("task_started", "turn_started")
    return as_text(line.payload.get("turn_id")) if is_start else ""
