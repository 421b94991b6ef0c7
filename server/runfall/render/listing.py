"""Finds a file's own lines in what a tool that reads files returned."""

import re
from typing import NamedTuple

# How such tools number their lines: "  12→", "12<tab>", "12: " and "00012| ".
_NUMBERED = re.compile(r"(?:<content>)? *(\d{1,9})(?:→|\t|[:|] |[:|]$)(.*)")
_WRAPPER = re.compile(r"</?(?:file|content)>|<(path|type)>.*</\1>|Read file .*, lines \d+-\d+.*")
_REMINDER_TAG = re.compile(r"</?system-reminder>")


class Listing(NamedTuple):
    lines: list[str]
    first_number: int
    header_rows: int  # how many rows of the tool's own come before the first line
    remark: str  # what the tool wrote after the last line


def parse(text: str) -> Listing | None:
    """`None` if the lines are not numbered."""
    rows = text.replace("\r\n", "\n").split("\n")
    start = next((nth for nth, row in enumerate(rows) if row and not _WRAPPER.fullmatch(row)), 0)
    first = _NUMBERED.fullmatch(rows[start])
    if not first:
        return None
    lines = []
    for number, row in enumerate(rows[start:], int(first[1])):
        match = _NUMBERED.fullmatch(row)
        if not match or int(match[1]) != number:
            break
        lines.append(match[2])
    after = "\n".join(row for row in rows[start + len(lines) :] if not _WRAPPER.fullmatch(row))
    return Listing(lines, int(first[1]), start, _REMINDER_TAG.sub("", after).strip())
