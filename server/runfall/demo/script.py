"""The words in which the day is told. They name no agent. Times are seconds."""

import zlib
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from runfall.demo.writers.transcript import Role, Tool

_CHARACTERS_PER_SECOND = 160


class Prompt(Struct, frozen=True):
    text: str


class Think(Struct, frozen=True):
    text: str


class Say(Struct, frozen=True):
    text: str


class Finish(Struct, frozen=True):
    text: str


class Pause(Struct, frozen=True):
    seconds: float


class Cue(Struct, frozen=True):
    """Pins a story to the clock: it gets here this long after the demo starts, or before if negative."""

    seconds: float


class Call(Struct, frozen=True):
    tool: Tool
    output: str = "Done."
    seconds: float = 0.06
    exit_code: int = 0
    # Only the role "pair" has these.
    approval: float = 0  # how long the person takes to answer before it may run
    ending: Literal["result", "denied", "interrupted", "background"] = "result"


class Subagent(Struct, frozen=True):
    title: str
    prompt: str
    steps: Sequence["Step"]


class Together(Struct, frozen=True):
    calls: Sequence[Call | Subagent]


Step = Prompt | Think | Say | Finish | Pause | Cue | Call | Subagent | Together


class Story(Struct, frozen=True, kw_only=True):
    """One session."""

    title: str
    role: Role
    project: str
    branch: str = "main"
    steps: Sequence[Step]


def model_time(step: Step) -> float:
    """How long the model takes to come up with a step: uneven, but the same each time."""
    match step:
        case Think(words) | Say(words) | Finish(words) | Subagent(_, words):
            pass
        case Call(tool):
            words = str(tool)
        case Together(calls):
            return max(map(model_time, calls))
        case _:
            return 0
    return 1.3 + zlib.crc32(words.encode()) % 2600 / 1000 + len(words) / _CHARACTERS_PER_SECOND


def own_time(step: Step) -> float:
    """How long a step holds up its story once the model has come up with it."""
    match step:
        case Pause(seconds):
            return seconds
        case Call(ending="background"):
            return 0.3
        case Call():
            return step.approval + (0 if step.ending == "denied" else step.seconds)
        case Subagent():
            return length(step.steps)
        case Together(calls):
            return max(map(own_time, calls))
    return 0


def length(steps: Sequence[Step]) -> float:
    return sum(model_time(step) + own_time(step) for step in steps)


def start_of(story: Story) -> float:
    """When a story with a `Cue` must begin to meet it."""
    position, cue = next((n, step) for n, step in enumerate(story.steps) if isinstance(step, Cue))
    return cue.seconds - length(story.steps[:position])
