"""A command's output: colours become styles, and all other escape sequences are dropped."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from runfall.render.tree import Element, Node, Span, joined, with_placeholders
from runfall.text import ESCAPE, last_drawn

_COLOURS = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
_EFFECTS = {1: "bold", 2: "dim", 3: "italic", 4: "underline", 9: "strike"}
_EFFECTS_ENDED = {22: {"bold", "dim"}, 23: {"italic"}, 24: {"underline"}, 29: {"strike"}}


def render(text: str) -> list[Node]:
    nodes: list[Node] = []
    for node in joined(_spans(last_drawn(text).lstrip("\n"))):
        nodes += with_placeholders(node) if isinstance(node, str) else [node]
    return [Element("output", nodes)]


def _spans(text: str) -> Iterator[Span]:
    current = _Attributes()
    position = 0
    for match in ESCAPE.finditer(text):
        yield current.styles(), text[position : match.start()]
        position = match.end()
        if match["codes"] is not None:
            current.apply(int(code or 0) for code in re.split("[;:]+", match["codes"]))
    yield current.styles(), text[position:]


@dataclass
class _Attributes:
    """The colours and effects that escape sequences have set so far."""

    colour: str = ""
    background: str = ""
    effects: set[str] = field(default_factory=set)

    def styles(self) -> str:
        background = self.background and f"on-{self.background}"
        return " ".join(filter(None, (self.colour, background, *sorted(self.effects))))

    def apply(self, codes: Iterator[int]) -> None:
        for code in codes:
            if code == 0:
                self.colour, self.background, self.effects = "", "", set()
            elif code in _EFFECTS:
                self.effects.add(_EFFECTS[code])
            elif code in _EFFECTS_ENDED:
                self.effects -= _EFFECTS_ENDED[code]
            elif code // 10 in (3, 9):
                self.colour = _colour(code % 10, codes)
            elif code // 10 in (4, 10):
                self.background = _colour(code % 10, codes)


def _colour(digit: int, codes: Iterator[int]) -> str:
    """Maps any colour to one of the basic eight, which each theme keeps readable."""
    if digit != 8:
        return _COLOURS[digit] if digit < 8 else ""
    if next(codes, 0) == 2:
        return _nearest(next(codes, 0), next(codes, 0), next(codes, 0))
    number = next(codes, 0)
    if number < 16:
        return _COLOURS[number % 8]
    if number < 232:
        cube = number - 16
        return _nearest(cube // 36 * 51, cube // 6 % 6 * 51, cube % 6 * 51)
    return "black" if number < 244 else "white"


def _nearest(red: int, green: int, blue: int) -> str:
    low, high = min(red, green, blue), max(red, green, blue)
    if high - low < 32:
        return "white" if high > 160 else "black"
    middle = (low + high) / 2
    return _COLOURS[(red > middle) + 2 * (green > middle) + 4 * (blue > middle)]
