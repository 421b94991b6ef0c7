"""Reads fields of parsed JSON. A value of the wrong type counts as missing, so it costs only itself."""

from typing import Any

Json = dict[str, Any]

_LATEST_TS = 2**42  # in the year 2109


def obj(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objs(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def amount(value: object, limit: float = 1e9) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < limit else None


def count(value: object) -> int:
    return int(amount(value) or 0)


def millis(value: object) -> int | None:
    return int(amount(value, _LATEST_TS) or 0) or None


def exit_code(value: object) -> int | None:
    return int(value) if isinstance(value, int | float) and abs(value) < 2**40 else None
