"""The renderer's input, a `Body`, and its output, a tree of nodes."""

import re
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import Literal

from msgspec import Struct

from runfall.model import Message

Style = Literal["markdown", "text", "checklist", "code", "listing", "terminal", "edit", "patch", "json"]

_PLACEHOLDER = re.compile(r"^\[\w{1,20}: ([^\s,\]]{1,100}), (\d{1,15}) bytes\]$", re.MULTILINE)


class Body(Struct, frozen=True):
    """A text and the way to show it."""

    style: Style
    text: str
    name: str = ""  # of a file or a language
    before: str = ""  # the text that an edit replaced


class Element(Struct, array_like=True):
    """A node with children. `value` depends on `kind`: a link's address, a span's styles, a line number."""

    kind: str
    children: "list[Node]"
    value: str = ""


Node = Element | str
Span = tuple[str, str]  # styles, text


def message_body(message: Message, text: str) -> Body:
    """Only a model writes Markdown. `text` is the message's text, or its start."""
    if message.role in ("assistant", "thinking"):
        return Body("markdown", text)
    return Body(
        "text" if message.role == "user" or message.notice in ("command", "error") else "terminal", text
    )


def split_lines(spans: Iterable[Span]) -> list[list[Node]]:
    """Splits styled text into lines of nodes."""
    lines: list[list[Span]] = [[]]
    for styles, text in spans:
        for nth, piece in enumerate(text.split("\n")):
            if nth:
                lines.append([])
            if piece:
                lines[-1].append((styles, piece))
    return [joined(line) for line in lines]


def joined(spans: Iterable[Span]) -> list[Node]:
    """Turns styled text into nodes, joining neighbouring spans that have the same style."""
    stretches = (
        (styles, "".join(text for _, text in same)) for styles, same in groupby(spans, itemgetter(0))
    )
    return [Element("span", [text], styles) if styles else text for styles, text in stretches if text]


def with_placeholders(text: str) -> list[Node]:
    """Returns `text` as nodes, with an element for each line that stands for an image or other binary."""
    nodes: list[Node] = []
    position = 0
    for match in _PLACEHOLDER.finditer(text):
        nodes += [text[position : match.start()], Element("attachment", [match[1]], match[2])]
        position = match.end()
    return [node for node in (*nodes, text[position:]) if node]


def has_placeholder(text: str) -> bool:
    return _PLACEHOLDER.search(text) is not None
