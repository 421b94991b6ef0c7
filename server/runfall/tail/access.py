"""The messages for a file or folder that is missing, unreadable or of an unknown shape."""

import os
import sys
from pathlib import Path

from runfall.source import Problem, SourceStatus
from runfall.text import path_text

NO_SESSIONS = "No sessions here yet. If you expect some, check that this is the agent's own folder."


def missing(status: SourceStatus) -> None:
    status.state, status.detail = "missing", "It does not exist. It is read as soon as it does."
    status.fix = "If the agent keeps its data elsewhere, name that folder. In Docker, mount it."


def unknown_shape(path: Path, finding: str) -> Problem:
    return Problem(
        where=path_text(path),
        cause=f"It is of a shape that runfall does not know. {finding}.",
        fix="Check that it is this agent's own data. If so, upgrade runfall, or report the agent's version.",
    )


def problem(path: str, error: Exception) -> Problem:
    if isinstance(error, PermissionError):
        cause, fix = "runfall has no permission to read it.", _permission_fix(Path(path))
    elif isinstance(error, OSError) and os.path.islink(path):  # noqa: PTH114 - this one never raises
        cause = f"It is a link that leads nowhere ({error.strerror})."
        fix = "Mend the link. In Docker, mount its target too, at the same path."
    elif isinstance(error, OSError):
        cause = f"It cannot be read ({error.strerror or error})."
        fix = "Check the disk or the mount. runfall keeps trying."
    else:
        cause = f"Reading it failed ({type(error).__name__}: {path_text(repr(str(error))[1:-1])[:200]})."
        fix = "Upgrade runfall, and report this if that does not help."
    return Problem(where=path_text(path), cause=cause, fix=fix)


def is_absent(path: Path) -> bool:
    """Whether `path` is certainly gone. Inside a folder that cannot be entered, that is unknown."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _permission_fix(path: Path) -> str:
    if sys.platform != "win32":
        for each in (path, *path.parents):
            try:
                owner = each.stat()
            except OSError:
                continue
            if owner.st_uid == os.geteuid():
                break
            return (
                f"It belongs to uid {owner.st_uid} and runfall runs as uid {os.geteuid()}. Run runfall as its"
                f" owner; in Docker, pass --user {owner.st_uid}:{owner.st_gid}."
            )
    return "Give the user that runs runfall permission to read it."
