"""Parses JSON records within fixed limits, and recovers what it can from damaged ones."""

import json
import math
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec

MAX_RECORD_BYTES = 32 * 2**20
MAX_VALUES = 500_000  # a parsed value takes up to 60 times the memory of its text
MAX_DEPTH = 100

_CONTAINERS = (dict, list)
_SEARCH_BYTES = 16 * 2**20  # bounds the search for whole records in one damaged line
_SEARCH_PIECES = 1000
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_PADDING = re.compile("[ \t\r\n\ufeff]*")
_NULS = re.compile("\0+")


class LimitError(ValueError):
    """A record is too large or too deeply nested."""


def parse(data: bytes, record_type: Any = dict) -> Any:
    """One whole record, mended if need be. Raises `ValueError` if `data` is anything else."""
    records, damaged = parse_all(data, record_type)
    if damaged or len(records) != 1:
        raise ValueError("not one JSON record")
    return records[0]


def parse_all(line: bytes, record_type: Any = dict) -> tuple[list[Any], bool]:
    """The whole records in a line, and whether any of it was lost. Raises `LimitError`."""
    if len(line) > MAX_VALUES:
        _check_size(line)
    decode = _decoder(record_type).decode
    try:
        try:
            return [decode(line)], False
        except ValueError:
            return _recover(line, record_type)
    except RecursionError:
        raise LimitError from None


def check_depth(value: Any, depth: int = MAX_DEPTH) -> None:
    """Refuses a value that later steps could not walk safely."""
    if depth == 0:
        raise LimitError
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        if isinstance(item, _CONTAINERS):
            check_depth(item, depth - 1)


@cache
def _decoder(record_type: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(record_type)


def _check_size(line: bytes) -> None:
    if len(line) > MAX_RECORD_BYTES:
        raise LimitError
    if _count_separators(line, 0, len(line)) <= MAX_VALUES:
        return
    values = position = 0
    for string in _STRING.finditer(line):
        values += 1 + _count_separators(line, position, string.start())
        position = string.end()
        if values > MAX_VALUES:
            raise LimitError
    if values + _count_separators(line, position, len(line)) > MAX_VALUES:
        raise LimitError


def _count_separators(line: bytes, start: int, end: int) -> int:
    return sum(line.count(mark, start, end) for mark in (b",", b"[", b"{"))


def _recover(line: bytes, record_type: Any) -> tuple[list[Any], bool]:
    records, damaged = [], False
    for piece in _NULS.split(line.decode(errors="replace"), maxsplit=_SEARCH_PIECES):
        for value in _objects(piece):
            if value is None:
                damaged = True
                continue
            try:
                records.append(msgspec.convert(_scrub(value), record_type))
            except msgspec.ValidationError:
                damaged = True
    return records, damaged


def _objects(text: str) -> Iterator[dict[str, Any] | None]:
    """Each object that stands on its own in `text`, and `None` for what had to be passed over."""
    position, torn, budget = _past_padding(text, 0), False, _SEARCH_BYTES + 4 * len(text)
    while 0 <= position < len(text) and budget > 0:
        try:
            value, end = _LENIENT.raw_decode(text, position)
        except json.JSONDecodeError as error:
            value, end = None, position + 1
            budget -= 1000 + (len(text) if error.pos <= position + 1 else error.pos)
        end = _past_padding(text, end)
        # After a tear, an object is a record only if the line ends or another object begins right after it.
        if isinstance(value, dict) and (not torn or text[end : end + 1] in ("", "{")):
            yield value
            position, torn = end, False
        else:
            yield None
            position, torn = text.find('{"', end), True


def _past_padding(text: str, position: int) -> int:
    padding = _PADDING.match(text, position)
    return padding.end() if padding else position


def _scrub(value: Any) -> Any:
    """Replaces lone surrogates and non-finite numbers, which UTF-8 and strict JSON cannot hold."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_scrub(key): _scrub(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrub(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


_LENIENT = json.JSONDecoder(strict=False, parse_int=lambda digits: int(digits) if len(digits) < 100 else None)
