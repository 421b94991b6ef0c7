"""What the session index, the session tables and the gateway's session list say about a session."""

import re

from runfall.agents.fields import Json, as_text
from runfall.events import SessionSeen

_GENERATED_NAME = re.compile(r"[\w-]+:(?:g-|#)")  # such as `webchat:g-agent-main-main`
_INCOGNITO = re.compile(r"agent:[^:]+:[\w-]+:incognito-[^:]+", re.IGNORECASE)


def is_incognito(key: str) -> bool:
    """OpenClaw promises that such a session never reaches a disk, though a gateway sends its events."""
    return _INCOGNITO.fullmatch(key.strip()) is not None


def describe(session_id: str, key: str, row: Json, parent: str | None = None) -> SessionSeen:
    """Describes a session. Its key also links it to its call, as a `sessions_spawn` result names the key.

    `parent` is the session that `spawnedBy` names now. A reset changes that, so a linked call overrules it.
    """
    name = as_text(row.get("displayName"))
    title = as_text(row.get("label")) or as_text(row.get("subject"))
    if not title and not _GENERATED_NAME.match(name):
        title = name
    return SessionSeen(session=session_id, key=key, token=key, title=title or None, parent=parent)
