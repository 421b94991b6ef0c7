"""Reads a session's name from `workspace.yaml`, the only place where Copilot CLI stores it."""

import re
from pathlib import Path

from runfall.agents.fields import json_string
from runfall.events import SessionSeen
from runfall.files import open_shared
from runfall.tail.reader import Reader, Slice

_MAX_BYTES = 64 * 1024
# The file is one flat mapping. A name of several lines is a block, of which the first line is taken.
_NAME = re.compile(r"^name: +(?:[|>][-+\d]*\s+(?P<block>.+)|(?P<scalar>.+))", re.MULTILINE)


class WorkspaceReader(Reader):
    format = "session names"

    def __init__(self, path: Path, session: str) -> None:
        self._path = path
        self._session = session

    def restore(self, saved: bytes) -> None:
        """The file is always read whole, so nothing is saved."""

    def read(self, now: int) -> Slice:
        with open_shared(self._path) as file:
            name = name_in(file.read(_MAX_BYTES).decode(errors="replace"))
        return Slice(events=[SessionSeen(session=self._session, title=name)] if name else [])


def name_in(document: str) -> str:
    found = _NAME.search(document)
    if not found:
        return ""
    if found["block"]:
        return found["block"].strip()
    scalar = found["scalar"].strip()
    if scalar.startswith("'"):
        return scalar[1:].removesuffix("'").replace("''", "'")
    if scalar.startswith('"'):
        return json_string(scalar) or scalar.strip('"')
    return scalar
