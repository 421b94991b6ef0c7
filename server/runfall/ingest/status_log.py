"""Logs one line when a source's state turns to a warning or an error."""

import logging
from collections.abc import Iterable

from runfall.source import SourceState, SourceStatus
from runfall.text import printable_line

log = logging.getLogger(__name__)


def log_status_changes(statuses: Iterable[SourceStatus], logged: dict[str, SourceState]) -> None:
    """Updates `logged`, which holds the worst state that was logged for each source since it was last ok."""
    for status in statuses:
        if status.state == "ok":
            logged.pop(status.name, None)
        elif status.state in ("warning", "error") and logged.get(status.name) not in (status.state, "error"):
            logged[status.name] = status.state
            log.warning(printable_line(_line(status)))


def _line(status: SourceStatus) -> str:
    if status.fix is None and status.problems:  # the detail then says only what goes well
        return f"{status.location}: {status.problems[0].cause} {status.problems[0].fix}"
    return f"{status.location}: {status.detail} {status.fix or ''}".rstrip()
