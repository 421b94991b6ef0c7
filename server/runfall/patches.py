"""Reads a patch, as a unified diff or in a `*** Begin Patch` envelope, into the lines of each file."""

import re
from typing import Literal, NamedTuple

from msgspec import Struct, field

LineKind = Literal["same", "added", "removed", "gap"]

_KINDS: dict[str, LineKind] = {"": "same", " ": "same", "+": "added", "-": "removed"}
_ENVELOPE_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: ([^\r\n]+)", re.MULTILINE)
_ENVELOPE_EDGES = ("*** Begin Patch", "*** End Patch", "*** End of File")
_PREAMBLE = (
    "diff --git ",
    "index ",
    "Index: ",
    "=====",
    "new file mode",
    "create file mode",
    "deleted file mode",
)
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_VERBS = {"Add": "new file", "Update": "", "Delete": "deleted"}


class Line(NamedTuple):
    kind: LineKind
    text: str
    number: int | None = None  # in the new file, or for a removed line in the old one


class FilePatch(Struct):
    path: str = ""  # empty if the patch names no file
    verb: str = ""
    lines: list[Line] = field(default_factory=list)

    @property
    def text(self) -> str:
        """Its hunks, without a header."""
        signs = {"same": " ", "added": "+", "removed": "-", "gap": ""}
        return "".join(f"{signs[line.kind]}{line.text}\n" for line in self.lines)

    def count(self, kind: LineKind) -> int:
        return sum(line.kind == kind for line in self.lines)


class _Hunk(Struct):
    """The numbers of the next line on each side, and those at which the hunk ends."""

    old: int = 0
    new: int = 0
    old_end: int = 0
    new_end: int = 0

    @property
    def has_more(self) -> bool:
        return self.old < self.old_end or self.new < self.new_end

    def take(self, kind: LineKind) -> int | None:
        if not self.has_more:
            return None
        number = self.old if kind == "removed" else self.new
        self.old += kind != "added"
        self.new += kind != "removed"
        return number


def lines_of(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def enveloped_paths(patch: str) -> list[str]:
    return [path for _, path in _ENVELOPE_FILE.findall(patch)]


def parse(patch: str) -> list[FilePatch]:
    files, hunk, lines = [FilePatch()], _Hunk(), lines_of(patch)
    is_enveloped = _ENVELOPE_FILE.search(patch) is not None
    remaining = zip(lines, [*lines[1:], "", ""], [*lines[2:], "", ""], strict=False)
    for line, second, third in remaining:
        # Within a hunk, "--- " can be a removed line that begins with "-- ".
        is_header = line.startswith("--- ") and second.startswith("+++ ")
        if match := _ENVELOPE_FILE.match(line):
            files.append(FilePatch(match[2], _VERBS[match[1]]))
            hunk = _Hunk()
        elif is_header and not is_enveloped and (third.startswith("@@") or not hunk.has_more):
            files.append(_unified_file(line, second))
            next(remaining)
        elif kind := _KINDS.get(line[:1]):
            if line or hunk.has_more or files[-1].lines:
                files[-1].lines.append(Line(kind, line[1:], hunk.take(kind)))
        elif _is_worth_showing(line, files[-1]):
            files[-1].lines.append(Line("gap", line))
            hunk = _hunk(line) if line.startswith("@@") else hunk
    return [file for file in files if file.path or file.lines]


def _hunk(header: str) -> _Hunk:
    if not (match := _HUNK.match(header)):
        return _Hunk()
    old, old_count, new, new_count = map(int, match.groups("1"))
    return _Hunk(old, new, old + old_count, new + new_count)


def _is_worth_showing(line: str, file: FilePatch) -> bool:
    opens_first_hunk = line == "@@" and not file.lines
    return not (opens_first_hunk or line in _ENVELOPE_EDGES or line.startswith(_PREAMBLE))


def _unified_file(old_header: str, new_header: str) -> FilePatch:
    old, new = (header[4:].partition("\t")[0] for header in (old_header, new_header))
    if new == "/dev/null":
        return FilePatch(old.removeprefix("a/"), _VERBS["Delete"])
    is_from_git = old == "/dev/null" or old.startswith("a/")
    path = new.removeprefix("b/") if is_from_git else new
    return FilePatch(path, _VERBS["Add" if old == "/dev/null" else "Update"])
