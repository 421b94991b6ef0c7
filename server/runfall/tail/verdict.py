"""The state and the words of a status, for any source that reads from disk."""

from collections.abc import Sequence
from pathlib import Path

from runfall.source import Problem, SourceStatus
from runfall.text import path_text

MAX_PROBLEMS = 50
NO_SESSIONS = "No sessions here yet. If you expect some, check that this is the agent's own folder."


def missing(status: SourceStatus) -> None:
    status.state, status.detail = "missing", "It does not exist. It is read as soon as it does."
    status.fix = "If the agent keeps its data elsewhere, name that folder. In Docker, mount it."


def sum_up(status: SourceStatus, problems: Sequence[Problem], *, blocked: int, readable: bool) -> None:
    """The first `blocked` problems keep something from being read at all. The others are skipped records."""
    status.problems, first = list(problems[:MAX_PROBLEMS]), problems[0]
    if blocked:
        others = f" and {blocked - 1:,} more" if blocked > 1 else ""
        status.detail = f"Cannot read {first.where}{others}. {first.cause}"
    else:
        status.detail = f"{status.skipped:,} skipped. {first.cause}"
    status.fix = first.fix
    if status.state == "ok":
        status.state = "warning" if readable else "error"


def unknown_shape(path: Path, finding: str) -> Problem:
    return Problem(
        where=path_text(path),
        cause=f"It is of a shape that runfall does not know. {finding}.",
        fix="Check that it is this agent's own data. If so, upgrade runfall, or report the agent's version.",
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
