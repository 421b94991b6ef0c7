"""Finds the storages in OpenCode's data folder, in any folder below it, or in one of its files."""

import re
from pathlib import Path
from typing import NamedTuple

DATABASE_PATTERN = "opencode*.db"  # also matches the databases of the dev and nightly channels

_OTHER_DATABASES = (".db", ".sqlite", ".sqlite3")
# What OpenCode keeps beside its sessions, and may have made before the first one.
_HOUSEKEEPING = re.compile(
    r"(mcp-)?auth\.json|bin|log|repos|shell|snapshot|tool-output|worktree"
    r"|storage|project|migration|session_diff|session_share|todo"
)


class Found(NamedTuple):
    databases: list[Path]  # in both lists, the newest generation comes first
    trees: list[Path]
    unknown: list[Path]  # what the folder holds instead, if both lists are empty


def discover(path: Path) -> Found:
    """Finds the storages at `path`. Raises `OSError` if it cannot be read."""
    above = [folder for folder in path.parents[:4] if folder.name == "storage" and _is_tree(folder)]
    if path.is_file():
        return Found([], above[:1], []) if above and path.suffix == ".json" else Found([path], [], [])
    entries = _entries(path)
    databases = [entry for entry in entries if entry.match(DATABASE_PATTERN)]
    databases = databases or [entry for entry in entries if entry.suffix in _OTHER_DATABASES]
    databases.sort(key=lambda database: len(database.name))
    projects = entries if path.name == "project" else _entries(path / "project", missing_ok=True)
    candidates = [path, path / "storage", *(project / "storage" for project in projects)]
    trees = [folder for folder in candidates if _is_tree(folder)] or above[:1]
    if databases or trees:
        return Found(databases, trees, [])
    entries = [] if path.name == "project" else entries + _entries(path / "storage", missing_ok=True)
    return Found([], [], [entry for entry in entries if not _HOUSEKEEPING.fullmatch(entry.name)])


def _is_tree(folder: Path) -> bool:
    return (folder / "session").is_dir()


def _entries(folder: Path, *, missing_ok: bool = False) -> list[Path]:
    if missing_ok and not folder.is_dir():
        return []
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
