"""Words for a file or folder that cannot be opened."""

import os
import sys
from pathlib import Path

from runfall.source import Problem
from runfall.text import path_text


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
    """Whether it is known to be gone, which a folder that cannot be entered does not show."""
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
