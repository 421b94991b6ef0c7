"""How Gemini CLI's processes are found: it works in the session's folder, and wraps each command."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from runfall.processes import ByFolder, ProcessSpec
from runfall.toolspec import command_line

_WRAPPED = re.compile(r"\(\s+trap '[^']*' EXIT\n(.*)\n\)\n", re.DOTALL)


def _is_gemini(arguments: Sequence[str]) -> bool:
    """It is a script, so Node.js and its options come first."""
    words = [word for word in arguments if not word.startswith("-")]
    return any(PurePath(word).stem == "gemini" for word in words[:2])


def _command_of(arguments: Sequence[str]) -> str:
    script = command_line(arguments)
    wrapped = _WRAPPED.search(script)
    return wrapped[1] if wrapped else script


PROCESSES = ProcessSpec(
    agent=ByFolder(_is_gemini),
    command=_command_of,
    runs_in_batches=True,
    output=r"[/\\]background-processes[/\\]background-\d+\.log$",
    copies_output=True,
)
