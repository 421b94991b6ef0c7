"""JSON for reading: indented, coloured, and with the line ends in its strings shown as line ends."""

import json
from collections.abc import Iterator

from runfall.render.tree import Element, Node, Span, joined

_INDENT = "  "


def render(text: str) -> list[Node]:
    # Numbers stay as they were written, and a key that repeats is shown each time.
    value = json.loads(text, parse_int=_Number, parse_float=_Number, object_pairs_hook=tuple)
    return [Element("output", joined(_spans(value, "")))]


class _Number(str):
    pass


def _spans(value: object, indent: str) -> Iterator[Span]:
    if isinstance(value, tuple):
        yield from _members("{}", list(value), indent)
    elif isinstance(value, list):
        yield from _members("[]", [(None, item) for item in value], indent)
    elif isinstance(value, _Number):
        yield "number", str(value)
    elif isinstance(value, str):
        yield "string", '"' + _encodable(value).replace("\n", f"\n{indent}{_INDENT}") + '"'
    else:
        yield "number", json.dumps(value)


def _members(brackets: str, members: list[tuple[str | None, object]], indent: str) -> Iterator[Span]:
    yield "", brackets[0]
    for nth, (key, value) in enumerate(members):
        yield "", f"{',' if nth else ''}\n{indent}{_INDENT}"
        if key is not None:
            yield "function", f'"{_encodable(key)}"'
            yield "", ": "
        yield from _spans(value, indent + _INDENT)
    yield "", f"\n{indent}{brackets[1]}" if members else brackets[1]


def _encodable(text: str) -> str:
    """Replaces lone surrogates, which a JSON escape can name but UTF-8 cannot encode."""
    return text.encode(errors="replace").decode()
