"""Values as they are shown in the columns of a terminal."""

import shutil
import sys
import unicodedata

from runfall.cli.remote import Row
from runfall.paths import project_of
from runfall.text import printable_line

COLOURS = {
    **dict.fromkeys(("open", "background"), "cyan"),
    **dict.fromkeys(("ok", "working"), "green"),
    **dict.fromkeys(("error", "stuck", "loop", "died", "failed"), "red"),
    **dict.fromkeys(("denied", "interrupted", "waiting", "retrying", "conflict"), "yellow"),
    "finished": "blue",
}


def terminal_width() -> int | None:
    """`None` if the output is piped."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def width_of(text: str) -> int:
    """How many cells the text takes. Chinese characters and emoji take two."""
    shown = (char for char in text if unicodedata.category(char) not in ("Mn", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in shown)


def cut(text: str, width: int) -> str:
    if width_of(text) <= width:
        return text
    text = text[:width]
    while text and width_of(text) >= width:
        text = text[:-1]
    return f"{text}…"


def fit(text: str, width: int) -> str:
    """Cuts or pads untrusted text to exactly `width` cells."""
    text = cut(printable_line(text), width)
    return text + " " * (width - width_of(text))


def duration(ms: int) -> str:
    if ms < 1000:
        return f"{ms}ms"
    if ms < 59_950:
        return f"{ms / 1000:.1f}s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    return f"{minutes}m{seconds:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def name_of(session: Row) -> str:
    """A session's project and title."""
    parts = (project_of(session.get("cwd")), session.get("title"))
    return printable_line(": ".join(filter(None, parts)) or session["id"])
