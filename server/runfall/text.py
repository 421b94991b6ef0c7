"""Text from outside, made fit to store or to show."""

import os
import re

ESCAPE = re.compile(
    r"\x1b(?:\[(?P<codes>[0-9;:]{0,100})m"  # colours
    r"|\[[0-?]{0,100}[ -/]{0,4}[@-~]"  # cursor movement and the like
    r"|\[[0-9;:]{0,100}(?![^\n])"  # a colour that a preview cut short
    r"|\][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)"  # window titles and links
    r"|[ -/]{0,4}[0-~])?"
)
_CUT_MARK = re.compile(r"\[… [\d,]+ bytes cut by runfall …\]")
_JOINERS = "\u200c\u200d"  # they only shape their neighbours, as in Persian and in emoji


def path_text(path: str | os.PathLike[str]) -> str:
    """A file's name, even if it is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def without_escapes(text: str) -> str:
    return ESCAPE.sub("", text)


def last_drawn(text: str) -> str:
    """Keeps only the last state of each line that carriage returns overwrote, as in a progress bar."""
    if "\r" not in text:
        return text
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def printable_line(text: str) -> str:
    """For a terminal or a notification, where escapes and marks that reorder text could fake anything."""
    return text if text.isprintable() else "".join(map(_printable, text))


def _printable(char: str) -> str:
    if char.isprintable() or char in _JOINERS:
        return char
    return " " if char.isspace() else "\ufffd"


def cut_between(head: bytes, cut_bytes: int, tail: bytes) -> str:
    """The two ends of a text that is too long to keep, around a visible mark."""
    start, end = head.decode(errors="ignore"), tail.decode(errors="ignore")
    return f"{start}\n[… {cut_bytes:,} bytes cut by runfall …]\n{end}"


def is_cut(text: str) -> bool:
    """Whether `text` has the mark of `cut_between`."""
    return _CUT_MARK.search(text) is not None


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
