"""Paths as agents wrote them. They may be another machine's, so nothing here looks at a disk."""

import ntpath
import posixpath
import re

_WINDOWS_ROOT = re.compile(r"[A-Za-z]:[\\/]|\\\\")


def resolved(path: str, folder: str | None) -> str:
    """`path` as seen from `folder`, in its shortest form."""
    if path.startswith("~"):
        return path
    rules = ntpath if _WINDOWS_ROOT.match(path) or _WINDOWS_ROOT.match(folder or "") else posixpath
    return str(rules.normpath(rules.join(folder or "", path)))


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~")) or _WINDOWS_ROOT.match(path) is not None


def project_of(cwd: str | None) -> str:
    """The last name in a folder's path, which may come from any operating system."""
    return re.split(r"[/\\]", (cwd or "").rstrip("/\\"))[-1]
