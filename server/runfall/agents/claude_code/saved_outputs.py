"""Reads the large outputs that Claude Code saves beside a transcript, which holds only their first 2 KB.

A transcript is untrusted, so the path in it gives only a file name. The folder follows from where the
transcript lies, and no link is followed from there.
"""

import os
import re
import stat
from pathlib import Path
from typing import BinaryIO

from runfall.events import CallEnded, Event
from runfall.files import open_shared
from runfall.text import cut_between

FOLDER = "tool-results"

_PREVIEW = re.compile(
    r"(?P<before>Exit code -?\d+\n)?<persisted-output>\n"
    rf"[^\n]* saved to: [^\n]*[/\\]{FOLDER}[/\\](?P<name>\w[\w.-]{{0,200}})\n"
    r"(?s:.*)</persisted-output>"
)
_END_BYTES = 490_000  # of each end of a larger file; with the mark between them they fit in one body
# Opening a named pipe would otherwise block. Windows has neither flag.
_CAUTIOUS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def attach(transcript: Path, event: Event) -> int:
    """Replaces a preview with the whole output, if that can be read. Returns how much text it added."""
    if type(event) is not CallEnded or not (preview := _PREVIEW.match(event.result or "")):
        return 0
    output = _read(_session_folder(transcript), preview["name"])
    if output:
        event.result = (preview["before"] or "") + output + preview.string[preview.end() :]
    return len(output)


def _session_folder(transcript: Path) -> Path:
    """A subagent saves its outputs in its session's folder, which its own transcript lies below."""
    subagents = next((each for each in transcript.parents[:3] if each.name == "subagents"), None)
    return subagents.parent if subagents else transcript.parent / transcript.name.partition(".")[0]


def _read(session: Path, name: str) -> str:
    try:
        path = session.parent.resolve() / session.name / FOLDER / name
        if path.resolve() != path:
            return ""
        with open_shared(path, flags=_CAUTIOUS) as file:
            status = os.fstat(file.fileno())
            return _ends(file, status.st_size) if stat.S_ISREG(status.st_mode) else ""
    except (OSError, RuntimeError):  # before Python 3.13, `resolve` raises the latter for a loop of links
        return ""


def _ends(file: BinaryIO, size: int) -> str:
    if size <= 2 * _END_BYTES:
        return file.read(size).decode(errors="replace")
    head = file.read(_END_BYTES)
    file.seek(size - _END_BYTES)
    return cut_between(head, size - 2 * _END_BYTES, file.read(_END_BYTES))
