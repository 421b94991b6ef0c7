"""Tells a chat's new messages from the copies that a compression appends.

When the CLI resumes or compresses a chat, it sets the session's id again. A compression then appends its
summary and the messages that it keeps, under new ids and times. What sets a new message apart is only that a
change of `lastUpdated` follows it at once, so the first prompt is held back for one line.
"""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from runfall.agents.fields import member
from runfall.agents.gemini.records import Line, text_of

SUMMARY = "summary"  # the type that the summary is given; the CLI writes it as a prompt


class Reopening(Struct, omit_defaults=True):
    is_active: bool = False
    is_copying: bool = False
    held: Line | None = None

    def without_copies(self, line: Line) -> Iterator[Line]:
        held, self.held = self.held, None
        if held and not line.id:
            yield held
        elif held and text_of(held.content):
            self.is_copying = True
            yield replace(held, type=SUMMARY)
        if not line.id:
            self.is_active, self.is_copying = bool(member(line.changes, "sessionId")), False
            yield line
        elif self.is_active and not self.is_copying and line.type == "user":
            self.held = line
        elif not self.is_copying:
            yield line
