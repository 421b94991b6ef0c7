"""Reads a tool's result from `isError` and its text."""

import re
from dataclasses import dataclass

from runfall.agents.pi_format.diffs import patch_in
from runfall.agents.pi_format.records import Message, text_of
from runfall.events import CallOutcome

EDGE = 300  # the agent's own words are within this many characters of an end of the text

_EXITED = re.compile(r"(?:^|\n)\(?Command exited with code (-?\d{1,9})\)?\Z")
_ABORTED = re.compile(
    r"(?:(?:^|\n)Command aborted(?: by signal \w+)?|^Skipped due to queued user message"
    r"|^(?:Aborted|(?:This operation was|Operation) aborted))\.?\Z"
)


@dataclass(slots=True)
class Result:
    status: CallOutcome
    text: str
    placeholder: bool = False  # stands in for a result that never came
    exit_code: int | None = None
    duration_ms: int = 0
    task: str | None = None  # work that goes on in the background
    patch: str | None = None


def read_result(message: Message) -> Result:
    text = text_of(message.content)
    if message.is_error is not True:
        return Result("ok", text, patch=patch_in(message.details))
    return Result("interrupted" if is_aborted(text) else "error", text, exit_code=exit_code_in(text))


def exit_code_in(text: str) -> int | None:
    exited = _EXITED.search(text[-EDGE:])
    return int(exited[1]) if exited else None


def is_aborted(error: str) -> bool:
    return _ABORTED.search(error[-EDGE:]) is not None
