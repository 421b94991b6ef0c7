"""The steps that a story is made of. They are the same for every agent. Times are in seconds."""

import zlib
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from runfall.demo.writers.transcript import Role, Tool
from runfall.model import Activity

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


class Anchor(Struct, frozen=True):
    """The story reaches this step `seconds` after the demo starts (before, if negative)."""

    seconds: float


class Retry(Struct, frozen=True):
    """Requests to the model fail."""

    cause: str
    attempts: int
    seconds: float


class Fail(Struct, frozen=True):
    error: str


class Die(Struct, frozen=True):
    """The agent is killed `seconds` into a call."""

    tool: Tool
    seconds: float


class Outage(Struct, frozen=True):
    """The session cannot be seen for a while."""

    reason: str
    seconds: float


class Watch(Struct, frozen=True):
    """What the probe sees of a call. Its `lines` are printed evenly, or at once if it is then blocked."""

    activity: Activity
    detail: str | None = None
    lines: Sequence[str] = ()
    is_blocked: bool = False


class Call(Struct, frozen=True):
    tool: Tool
    output: str = "Done."
    seconds: float = 0.06
    exit_code: int = 0
    watch: Watch | None = None
    # The fields below need a story with the role "pair".
    approval: float = 0  # how long the call waits for the person's approval
    ending: Literal["result", "denied", "interrupted", "background"] = "result"


class Subagent(Struct, frozen=True):
    title: str
    prompt: str
    steps: Sequence["Step"]


class Together(Struct, frozen=True):
    calls: Sequence[Call | Subagent]


Step = (
    Prompt | Think | Say | Finish | Pause | Anchor | Call | Subagent | Together | Retry | Fail | Die | Outage
)


class Story(Struct, frozen=True, kw_only=True):
    """One session."""

    title: str
    role: Role
    project: str
    branch: str = "main"
    window: int | None = None  # of tmux; with one, the agent's process can be seen
    steps: Sequence[Step]


def model_time(step: Step) -> float:
    """How long the model takes to generate a step. It varies between steps, but not between plays."""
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


def action_time(step: Step) -> float:
    """How long a step blocks its story after the model has generated it."""
    match step:
        case Pause(seconds) | Retry(seconds=seconds) | Die(seconds=seconds) | Outage(seconds=seconds):
            return seconds
        case Call(ending="background"):
            return 0.3
        case Call():
            return step.approval + (0 if step.ending == "denied" else step.seconds)
        case Subagent():
            return total_time(step.steps)
        case Together(calls):
            return max(map(action_time, calls))
    return 0


def total_time(steps: Sequence[Step]) -> float:
    return sum(model_time(step) + action_time(step) for step in steps)


def start_of(story: Story) -> float:
    """When a story must start in order to reach its `Anchor` on time."""
    position, anchor = next((n, step) for n, step in enumerate(story.steps) if isinstance(step, Anchor))
    return anchor.seconds - total_time(story.steps[:position])
