"""Reads the fields of parsed JSON, for every agent. A value of the wrong type counts as missing.

Formats change between releases, and a tool that saved a file again may have written 16 as 16.0 or "16".
"""

import re
from datetime import UTC, datetime
from typing import Any

from runfall.tail.records import parse

Json = dict[str, Any]

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_EARLIEST_MS = 10**11  # in 1973; a smaller number counts seconds, or is no time at all
_LATEST_MS = 2**43  # in the 23rd century
_LARGEST = 2**40
_MOST_DOLLARS = 1e9
_NUMBERS = (int, float)  # and not bool
_DIGITS = re.compile(r"-?[0-9]{1,15}")
_DECIMAL = re.compile(r"[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def as_dict(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_dicts(value: object) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_integer(value: Any) -> int | None:
    if isinstance(value, str) and _DIGITS.fullmatch(value):
        value = int(value)
    return int(value) if type(value) in _NUMBERS and -_LARGEST < value < _LARGEST else None


def as_count(value: object) -> int:
    if type(value) is int and 0 <= value < _LARGEST:
        return value
    return max(as_integer(value) or 0, 0)


def as_dollars(value: Any) -> float | None:
    if isinstance(value, str) and _DECIMAL.fullmatch(value):
        value = float(value)
    return float(value) if type(value) in _NUMBERS and 0 <= value < _MOST_DOLLARS else None


def member(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def epoch_ms(stamp: Any) -> int | None:
    """A time given in milliseconds or as ISO text, which is in UTC unless it says otherwise."""
    if isinstance(stamp, str):
        try:
            if stamp.isdecimal():
                stamp = int(stamp)
            else:
                moment = datetime.fromisoformat(stamp)
                stamp = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
        except (ValueError, OverflowError):
            return None
    return int(stamp) if type(stamp) in _NUMBERS and _EARLIEST_MS < stamp < _LATEST_MS else None


def json_object(text: str) -> Json:
    """Parses `text` as a JSON object. Anything else gives an empty one."""
    text = text.strip()
    if not (text.startswith("{") and text.endswith("}")):
        return {}
    try:
        return as_dict(parse(text.encode()))
    except ValueError:
        return {}


def json_string(literal: str) -> str:
    """Parses `literal` as a quoted JSON string. Anything else gives an empty one."""
    return as_text(json_object(f'{{"value": {literal}}}').get("value"))


def attachment_line(kind: str, media_type: object, content: object) -> str:
    """The line that replaces an image or another binary in a text. `content` is its base64 or its size."""
    size = len(content.rstrip("=")) * 3 // 4 if isinstance(content, str) else as_count(content)
    return f"[{kind}: {as_text(media_type) or 'unknown type'}, {size} bytes]"
