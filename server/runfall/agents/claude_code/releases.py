"""What differs between releases of Claude Code."""

import re

_NUMBER = re.compile(r"(\d{1,6})\.(\d{1,6})\.(\d{1,6})")


def records_waiting(release: str) -> bool | None:
    """Whether it has a status file and records approvals. 2.1.358 is the first that is known to."""
    number = _number(release)
    return number >= (2, 1, 358) if number else None


def writes_bare_refusals(release: str) -> bool:
    """Whether a refused call's result can be just what the person typed, with nothing to mark it."""
    return (2, 0, 0) <= _number(release) < (2, 0, 42)


def _number(release: str) -> tuple[int, ...]:
    found = _NUMBER.match(release)
    return tuple(map(int, found.groups())) if found else ()
