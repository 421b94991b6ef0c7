"""Code mode: the model writes JavaScript that calls tools. A nested call does not name its script."""

import re
from collections.abc import Iterator

from msgspec import Struct

from runfall.agents.fields import json_string
from runfall.events import place_at

SCRIPT_TOOL = "exec"

_LABEL_CHARS = 200
_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
_STEP = re.compile(
    rf"""\bcmd["']?\s*:\s*(?P<command>{_STRING})"""
    r"|\*\*\* (?:Add|Update|Delete) File: (?P<file>[^\n\\\"`]+)"
    r"|\btools\.(?:mcp__)?(?P<tool>\w+)\s*\(",
    re.DOTALL,
)
_POLL = re.compile(r"""\btools\.write_stdin\s*\(\s*\{[^{}]{0,200}?\bsession_id["']?\s*:\s*["']?(\d+)""")
_LABELLED_BY_INPUT = ("exec_command", "apply_patch")


class Script(Struct, kw_only=True, omit_defaults=True):
    key: str
    label: str
    place: int
    start_ts: int
    end_ts: int | None = None
    nested: int = 0

    def next_place(self, start_ts: int) -> int:
        """Places a nested call by its start, though nested calls are written in the order of their ends."""
        self.nested += 1
        return max(place_at(start_ts), self.place) + self.nested


def script_label(source: str) -> str:
    """Lists a script's commands, patched files and tools. Without any, it gives the first line of code."""
    steps = " · ".join(dict.fromkeys(_steps(source)))
    code = (line.strip() for line in source.splitlines())
    return (steps or next((line for line in code if line and not line.startswith("//")), ""))[:_LABEL_CHARS]


def polled_process(source: str) -> str | None:
    """The number of the process that a script polls, if it does nothing else."""
    numbers = set(_POLL.findall(source))
    return numbers.pop() if len(numbers) == 1 and set(_steps(source)) == {"write_stdin"} else None


def script_that_ran(scripts: list[Script], start_ts: int, command: str) -> Script | None:
    """Finds a nested call's script: of those running at its start, the one with its command or the newest."""
    begun = [script for script in reversed(scripts) if script.start_ts <= start_ts]
    running = [script for script in begun if script.end_ts is None or start_ts <= script.end_ts]
    naming = [script for script in running if command and _one_line(command)[:60] in script.label]
    return next(iter(naming or running or begun), None)


def _steps(source: str) -> Iterator[str]:
    for step in _STEP.finditer(source):
        if step["command"]:
            yield _one_line(_string_value(step["command"]))
        elif step["file"]:
            yield f"patch {step['file']}"
        elif step["tool"] not in _LABELLED_BY_INPUT:
            yield step["tool"].replace("__", " ")


def _string_value(literal: str) -> str:
    return json_string(literal) or re.sub(
        r"\\(.)", lambda escape: escape[1].replace("n", "\n"), literal[1:-1]
    )


def _one_line(command: str) -> str:
    return " ".join(command.split())
