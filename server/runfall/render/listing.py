"""Finds a file's own lines in what a tool that reads files returned."""

import re
from typing import NamedTuple

# How such tools number their lines: "  12→", "12<tab>", "12: " and "00012| ".
_NUMBERED = re.compile(r"(?:<content>)? *(\d{1,9})(?:→|\t|[:|] |[:|]$)(.*)")
_WRAPPER = re.compile(r"</?(?:file|content|entries)>|<(path|type)>.*</\1>|Read file .*, lines \d+-\d+.*")
_REMINDER_TAG = re.compile(r"</?system-reminder>")
# What may follow lines that have no numbers: how to read on, or a reminder. Inside a wrapper, also a count.
_READ_ON = re.compile(r"(?:\.\.\. \(|\[).{0,200}Use offset=\d+ to continue.{0,100}[\])]")
_REMINDER = re.compile(r"<system-reminder>.*</system-reminder>")
_COUNT = re.compile(r"\(.{0,200}\d.{0,200}\)")
_WRAPPED = re.compile(r"<file>\n\n|<path>.*</path>\n<type>")


class Listing(NamedTuple):
    lines: list[str]
    first_number: int | None  # if the lines are numbered
    header_rows: int  # how many rows of the tool's own come before the first line
    remark: str  # what the tool wrote after the last line


def parse(text: str) -> Listing:
    rows = text.replace("\r\n", "\n").split("\n")
    start = next((nth for nth, row in enumerate(rows) if row and not _WRAPPER.fullmatch(row)), 0)
    first = _NUMBERED.fullmatch(rows[start])
    if not first:
        return _unnumbered(rows, start) if _WRAPPED.match(text) else _bare(text)
    lines = []
    for number, row in enumerate(rows[start:], int(first[1])):
        match = _NUMBERED.fullmatch(row)
        if not match or int(match[1]) != number:
            break
        lines.append(match[2])
    after = "\n".join(row for row in rows[start + len(lines) :] if not _WRAPPER.fullmatch(row))
    return Listing(lines, int(first[1]), start, _REMINDER_TAG.sub("", after).strip())


def _unnumbered(rows: list[str], start: int) -> Listing:
    """A folder's entries or an empty file, in a wrapper."""
    lines = [row for row in rows[start:] if row and not _WRAPPER.fullmatch(row)]
    remark = lines.pop() if lines and _COUNT.fullmatch(lines[-1]) else ""
    return Listing(lines, None, start, remark)


def _bare(text: str) -> Listing:
    content, _, last = text.rpartition("\n\n")
    if _READ_ON.fullmatch(last) or _REMINDER.fullmatch(text):
        return Listing(content.split("\n"), None, 0, _REMINDER_TAG.sub("", last))
    return Listing(text.split("\n"), None, 0, "")
