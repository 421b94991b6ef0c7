"""Text from outside, made fit to store or to show."""

import os
from pathlib import Path

_JOINERS = "\u200c\u200d"  # they only shape their neighbours, as in Persian and in emoji


def path_text(path: str | Path) -> str:
    """A file's name, even if it is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def printable_line(text: str) -> str:
    """For a terminal or a notification, where escapes and marks that reorder text could fake anything."""
    return "".join(map(_printable, text))


def _printable(char: str) -> str:
    if char.isprintable() or char in _JOINERS:
        return char
    return " " if char.isspace() else "\ufffd"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
