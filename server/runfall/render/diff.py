"""Changes to files: an edit's old and new text compared, or a patch as it was written."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from runfall import patches
from runfall.patches import Line, lines_of
from runfall.render.code import highlighted_lines
from runfall.render.tree import Element, Node

_CONTEXT_LINES = 3


def render_edit(before: str, after: str, path: str) -> list[Node]:
    rows = list(_compared(lines_of(before), lines_of(after)))
    if before != after and lines_of(before) == lines_of(after):
        rows.append(Line("gap", _line_end_change(before, after)))
    return [_diff(rows, path)]


def render_patch(patch: str, path: str) -> list[Node]:
    """Renders a unified diff or a `*** Begin Patch` envelope. `path` is used if the patch names no file."""
    nodes: list[Node] = []
    for file in patches.parse(patch):
        if file.path:
            nodes.append(Element("file", [file.path], file.verb))
        if file.lines:
            nodes.append(_diff(file.lines, file.path or path))
    return nodes


def _line_end_change(before: str, after: str) -> str:
    """Lines are compared without their ends, so a change to those alone is put in words."""
    if before.endswith("\n") == after.endswith("\n"):
        return "Only the line endings changed"
    return "The last newline was " + ("added" if after.endswith("\n") else "removed")


def _compared(old: list[str], new: list[str]) -> Iterator[Line]:
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if change == "equal":
            yield from _folded([Line("same", line) for line in old[old_start:old_end]])
        else:
            yield from (Line("removed", line) for line in old[old_start:old_end])
            yield from (Line("added", line) for line in new[new_start:new_end])


def _folded(same: list[Line]) -> list[Line]:
    hidden = len(same) - 2 * _CONTEXT_LINES
    if hidden <= _CONTEXT_LINES:
        return same
    return [*same[:_CONTEXT_LINES], Line("gap", f"{hidden} unchanged lines"), *same[-_CONTEXT_LINES:]]


def _diff(rows: list[Line], path: str) -> Element:
    # The two sides are highlighted apart, so that a string left open on one does not colour the other.
    old = iter(highlighted_lines([text for kind, text, _ in rows if kind in ("same", "removed")], path))
    new = iter(highlighted_lines([text for kind, text, _ in rows if kind in ("same", "added")], path))
    lines: list[Node] = []
    for kind, text, number in rows:
        if kind == "same":
            next(old)
        content: list[Node] = [text] if kind == "gap" else next(old if kind == "removed" else new)
        lines.append(Element(kind, content, "" if number is None else str(number)))
    return Element("diff", lines)
