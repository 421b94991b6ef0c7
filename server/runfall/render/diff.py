"""Changes to files: an edit's old and new text compared, or a patch as it was written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from runfall.render.code import highlighted_lines
from runfall.render.tree import Element, Node

_CONTEXT_LINES = 3
_KINDS = {" ": "same", "+": "added", "-": "removed"}
_ENVELOPE_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File: (.*)")
_ENVELOPE_EDGES = ("*** Begin Patch", "*** End Patch", "*** End of File")
_VERBS = {"Add": "new file", "Update": "", "Delete": "deleted"}

Row = tuple[str, str]  # kind, text


@dataclass
class _File:
    path: str = ""
    verb: str = ""
    rows: list[Row] = field(default_factory=list)


def render_edit(before: str, after: str, path: str) -> list[Node]:
    return [_diff(list(_compared(_lines(before), _lines(after))), path)]


def render_patch(patch: str, path: str) -> list[Node]:
    """Renders a unified diff or a `*** Begin Patch` envelope. `path` is used if the patch names no file."""
    nodes: list[Node] = []
    for file in _files(_lines(patch)):
        if file.path:
            nodes.append(Element("file", [file.path], file.verb))
        if file.rows:
            nodes.append(_diff(file.rows, file.path or path))
    return nodes


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _compared(old: list[str], new: list[str]) -> Iterator[Row]:
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if change == "equal":
            yield from _folded([("same", line) for line in old[old_start:old_end]])
        else:
            yield from (("removed", line) for line in old[old_start:old_end])
            yield from (("added", line) for line in new[new_start:new_end])


def _folded(same: list[Row]) -> list[Row]:
    hidden = len(same) - 2 * _CONTEXT_LINES
    if hidden <= _CONTEXT_LINES:
        return same
    return [*same[:_CONTEXT_LINES], ("gap", f"{hidden} unchanged lines"), *same[-_CONTEXT_LINES:]]


def _files(lines: list[str]) -> list[_File]:
    files = [_File()]
    enveloped = any(_ENVELOPE_FILE.fullmatch(line) for line in lines)
    remaining = zip(lines, [*lines[1:], ""], strict=False)
    for line, following in remaining:
        if match := _ENVELOPE_FILE.fullmatch(line):
            files.append(_File(match[2], _VERBS[match[1]]))
        elif not enveloped and line.startswith("--- ") and following.startswith("+++ "):
            files.append(_unified_file(line, following))
            next(remaining)
        elif line[:1] in _KINDS or not line:
            files[-1].rows.append((_KINDS[line[:1] or " "], line[1:]))
        elif _is_worth_showing(line, files[-1]):
            files[-1].rows.append(("gap", line))
    return files


def _is_worth_showing(line: str, file: _File) -> bool:
    opens_first_hunk = line == "@@" and not file.rows
    return not (opens_first_hunk or line in _ENVELOPE_EDGES or line.startswith(("diff --git ", "index ")))


def _unified_file(old_header: str, new_header: str) -> _File:
    old, new = (header[4:].partition("\t")[0] for header in (old_header, new_header))
    if new == "/dev/null":
        return _File(old.removeprefix("a/"), _VERBS["Delete"])
    return _File(new.removeprefix("b/"), _VERBS["Add" if old == "/dev/null" else "Update"])


def _diff(rows: list[Row], path: str) -> Element:
    # The two sides are highlighted apart, so that a string left open on one does not colour the other.
    old = iter(highlighted_lines([text for kind, text in rows if kind in ("same", "removed")], path))
    new = iter(highlighted_lines([text for kind, text in rows if kind in ("same", "added")], path))
    lines: list[Node] = []
    for kind, text in rows:
        if kind == "same":
            next(old)
        lines.append(Element(kind, [text] if kind == "gap" else next(old if kind == "removed" else new)))
    return Element("diff", lines)
