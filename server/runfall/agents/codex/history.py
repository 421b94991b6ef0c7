"""Tells a subagent's own lines from the copy of its parent's history that its rollout may begin with."""

import re

from msgspec import Struct

from runfall.agents.codex.records import Header, Line

_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}")
_LAST_WITHOUT_PAGES = (0, 130)  # the latest release that is known to write only legacy rollouts


class History(Struct, kw_only=True, omit_defaults=True):
    format: str = ""  # known once the header has been read
    migrated: bool = False
    subagent: str | None = None  # its id, until its own lines begin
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
        """The ordinal alone will not do: a migration sets it to the end of the file."""
        if self.own_from_ordinal is not None and (line.ordinal or 0) >= self.own_from_ordinal:
            return True
        match line.payload:
            case {"type": "task_started" | "turn_started", "turn_id": str(turn_id)}:
                comparable = _TIME_ORDERED_ID.fullmatch(turn_id) and _TIME_ORDERED_ID.fullmatch(thread_id)
                return turn_id > thread_id if comparable else self.own_from_ordinal is None
        return False
