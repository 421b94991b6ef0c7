"""Counts the records of a file that could not be used, and words the cause and the fix."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from runfall.events import CallBegan, Event
from runfall.source import Problem
from runfall.tail.reader import Decoder
from runfall.tail.records import MAX_DEPTH, MAX_RECORD_BYTES, MAX_VALUES, LimitError, check_depth
from runfall.text import path_text

log = logging.getLogger(__name__)

Reason = Literal[
    "damaged", "limit", "unexpected", "unfinished", "compression", "utf-16", "gzip", "indented", "array"
]

_MESSAGES: dict[Reason, tuple[str, str]] = {
    "damaged": (
        "A record is damaged or is not what this agent writes, as after a crash or a full disk.",
        "Each line that is a JSON object was read. If you have the file as the agent wrote it, use that.",
    ),
    "limit": (
        f"A record is larger than {MAX_RECORD_BYTES // 2**20} MB, holds over {MAX_VALUES:,} values"
        f" or nests deeper than {MAX_DEPTH} levels.",
        "The rest was read. Open the file itself to see that record.",
    ),
    "unexpected": (
        "A record has a shape that runfall does not understand.",
        "The rest was read. Upgrade runfall, and report the record if that does not help.",
    ),
    "unfinished": (
        "The file ends in the middle of a record.",
        "The rest was read. If this is a copy, copy the file again.",
    ),
    "compression": (
        "The compressed data is cut off or damaged, or unpacks to more than runfall reads.",
        "What came before was read. Check the file with `zstd --test` or `gzip --test`, or unpack it.",
    ),
    "utf-16": (
        "The file is in UTF-16, as PowerShell's `>` saves it.",
        "Copy the original instead, or convert it: iconv -f UTF-16 -t UTF-8 FILE > NEW.jsonl",
    ),
    "gzip": ("The file is compressed with gzip.", "Add .gz to its name, or unpack it."),
    "indented": ("The file is indented JSON, not one record a line.", "Convert it: jq -c . FILE > NEW.jsonl"),
    "array": (
        "The file is one JSON array, not one record a line.",
        "Convert it: jq -c '.[]' FILE > NEW.jsonl",
    ),
}

# How a transcript begins if a tool has saved it in another form.
_SAVED_FORMS: dict[Reason, re.Pattern[bytes]] = {
    "utf-16": re.compile(rb'\xff\xfe|\xfe\xff|\0?[{\[]\0[\s"{]\0'),
    "gzip": re.compile(rb"\x1f\x8b"),
    "indented": re.compile(rb'(\xef\xbb\xbf)?\{\r?\n[ \t]+"'),
    "array": re.compile(rb"(\xef\xbb\xbf)?\[\s*\{"),
}


class Skipped(Struct, array_like=True):
    first_line: int
    count: int = 0


Skips = dict[Reason, Skipped]


def saved_form(head: bytes) -> Reason | None:
    """The form that a file's first bytes suggest, if it is not JSON Lines."""
    return next((form for form, start in _SAVED_FORMS.items() if start.match(head)), None)


def count(skips: Skips, reason: Reason, line: int = 0) -> None:
    skips.setdefault(reason, Skipped(line)).count += 1


def problem(path: Path, reason: Reason, line: int = 0, times: int = 1) -> Problem:
    cause, fix = _MESSAGES[reason]
    return Problem(where=path_text(path) + (f":{line}" if line else ""), cause=cause, fix=fix, count=times)


def problems(path: Path, skips: Skips) -> list[Problem]:
    return [problem(path, reason, each.first_line, each.count) for reason, each in skips.items()]


def decode(decoder: Decoder, record: Any, skips: Skips, line: int = 0) -> Iterable[Event]:
    """Returns all of a record's events. If decoding fails, it counts a skip and returns none."""
    try:
        events = list(decoder.decode(record))
        for event in events:
            if type(event) is CallBegan:
                check_depth(event.input)
    except (LimitError, RecursionError):
        count(skips, "limit", line)
    except Exception:
        log.debug("cannot decode line %d", line, exc_info=True)
        count(skips, "unexpected", line)
    else:
        return events
    return ()
