"""Ids of rows and items. Each is its session's id and a suffix, so a fork's copy has the same suffix."""

from hashlib import blake2b

SESSION_ID_CHARS = 16
_EMPTY = blake2b(digest_size=SESSION_ID_CHARS // 2)  # quicker to copy than to make


def digest(text: str) -> str:
    hasher = _EMPTY.copy()
    hasher.update(text.encode("utf-8", "replace"))
    return hasher.hexdigest()


def session_id(agent: str, session: str) -> str:
    return digest(f"{agent}\n{session}")


def suffix(kind: str, key: str) -> str:
    return digest(f"{kind}\n{key}")


def session_of(row_id: str) -> str:
    return row_id[:SESSION_ID_CHARS]


def suffix_of(row_id: str) -> str:
    return row_id[SESSION_ID_CHARS:]


def owner_of(part_id: str) -> str:
    """The call or turn that an id from one of the functions below belongs to."""
    return part_id[:-1]


def input_id(call_id: str) -> str:
    """The id of the message that holds a call's input."""
    return call_id + "i"


def result_id(call_id: str) -> str:
    """The id of the message that holds a call's result."""
    return call_id + "r"


def spawn_id(call_id: str) -> str:
    return call_id + "s"


def abandonment_id(call_id: str) -> str:
    return call_id + "x"


def undo_id(turn_id: str) -> str:
    return turn_id + "u"


def approval_id(call_id: str) -> str:
    return call_id + "w"


def output_id(call_id: str) -> str:
    return call_id + "o"
