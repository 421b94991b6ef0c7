"""Finds the session that a person means by an id, the start of one, or a folder."""

import os
import sqlite3
from pathlib import Path

from runfall.model import Session
from runfall.store import queries
from runfall.text import path_text

MAX_MATCHES = 10

_STARTS = """id IN (
    SELECT id FROM session_lookup WHERE id >= :name AND id < :name || char(0x10FFFF)
    UNION SELECT id FROM session_lookup WHERE native_id >= :name AND native_id < :name || char(0x10FFFF)
)"""
# A subagent's own id may begin with its parent's.
_BY_START = f"""{_STARTS} AND NOT EXISTS (
    SELECT 1 FROM sessions AS parent WHERE parent.id = sessions.parent_id AND {_STARTS}
) ORDER BY last_ts DESC LIMIT {MAX_MATCHES}"""
# Another machine may have a folder of the same path, so this one's sessions come first.
_BY_FOLDER = """id IN (SELECT id FROM session_lookup WHERE cwd IN (:folder, :real)) AND parent_id IS NULL
    ORDER BY facts IS NULL, last_ts DESC LIMIT 1"""


def exactly_named(db: sqlite3.Connection, name: str) -> list[Session]:
    """Finds sessions by runfall's id, or else by the agent's own id, which need not be unique."""
    found = queries.session(db, name)
    return [found] if found else queries.sessions(db, {"native_id": name})


def sessions_named(db: sqlite3.Connection, name: str, folder: str | None = None) -> list[Session]:
    """All that `name` may mean. `folder` is the name as an absolute path, if it is not one itself."""
    if not name:
        return []
    if exact := exactly_named(db, name):
        return exact
    folder = real = os.path.normpath(folder or name)
    if Path(folder).is_absolute() and "\0" not in folder:
        real = path_text(os.path.realpath(folder))
    latest = queries.select(db, Session, _BY_FOLDER, {"folder": folder, "real": real})
    return latest + [
        each for each in queries.select(db, Session, _BY_START, {"name": name}) if each not in latest
    ]
