"""Which parts of a call to show and in what style, told from its family and the shape of its input."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from runfall.model import FullCall
from runfall.render.terminal import without_escapes
from runfall.render.tree import Body, Style, has_placeholder

_PATH = ("file_path", "filePath", "path", "notebook_path", "file", "filename")
_COMMAND = ("command", "cmd")
_FOLDER = ("workdir", "cwd")
_SCRIPT = ("code", "script", "input")
_CONTENT = ("content", "file_text", "new_source", "text")
_OLD = ("old_string", "oldString", "oldText", "old_str", "old_text")
_NEW = ("new_string", "newString", "newText", "new_str", "new_text")
_PATCH = ("patch", "patchText", "input", "diff")
_PROMPT = ("prompt", "task", "message")
_LOOKS_LIKE_PATCH = re.compile(r"^(?:\*\*\* (?:Begin Patch|(?:Add|Update|Delete) File: )|@@ )", re.MULTILINE)
_CUT_MARK = re.compile(r"\[… [\d,]+ bytes cut by runfall …\]")
_MAX_EDITS = 100


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    body: Body
    folded: bool = False
    wraps: bool = True  # the lines of a file are easier to read unbroken

    @property
    def text(self) -> str:
        """What a person who copies it wants."""
        return without_escapes(self.body.text) if self.body.style == "terminal" else self.body.text

    @property
    def cut(self) -> bool:
        return any(map(_CUT_MARK.search, (self.body.text, self.body.before)))


def sections_of(call: FullCall) -> list[Section]:
    """The input, the result if there is one, and last the raw input."""
    raw = call.input if isinstance(call.input, str) else _json_text(call.input)
    # A tool that takes free text has no fields: that text is its `input`.
    fields = call.input if isinstance(call.input, dict) else {"input": call.input}
    sections = list(_known_input(call, fields))
    if not sections and call.input not in (None, {}, ""):
        sections.append(Section("Input", _guessed(raw)))
    if call.result:
        sections.append(_result(call, call.result, _first(fields, _PATH) or ""))
    if call.input is not None:
        name = "" if isinstance(call.input, str) else "json"
        sections.append(Section("Raw input", Body("code", raw, name), folded=True))
    return sections


def _known_input(call: FullCall, fields: Mapping[str, Any]) -> Iterator[Section]:
    match call.family:
        case "shell":
            yield from _command(fields)
        case "read" if path := _first(fields, _PATH):
            yield Section("File", Body("code", path))
        case "write":
            yield from _change(fields)
        case "subagent" if prompt := _first(fields, _PROMPT):
            yield Section("Prompt", Body("markdown", prompt))
        case "other" if plan := _first(fields, ("plan",)):
            yield Section("Plan", Body("markdown", plan))


def _command(fields: Mapping[str, Any]) -> Iterator[Section]:
    command = _first(fields, _COMMAND) or _command_line(fields.get("command"))
    if command:
        yield Section("Command", Body("code", command, "bash"))
    elif script := _first(fields, _SCRIPT):
        yield Section("Script", Body("code", script, "javascript" if "await " in script else ""))
    if command and (folder := _first(fields, _FOLDER)):
        yield Section("Folder", Body("code", folder))


def _command_line(words: object) -> str | None:
    match words:
        case [str(), "-c" | "-lc", str(script)]:
            return script
        case [*_]:
            return shlex.join(map(str, words))
    return None


def _change(fields: Mapping[str, Any]) -> Iterator[Section]:
    path = _first(fields, _PATH) or ""
    changes = _edits(fields, path) or _patch(fields, path) or _content(fields, path)
    if changes and path:
        yield Section("File", Body("code", path))
    yield from changes


def _edits(fields: Mapping[str, Any], path: str) -> list[Section]:
    """Nothing, unless every edit is whole: half of one would look like a deletion."""
    listed = fields["edits"] if isinstance(fields.get("edits"), list) else [fields]
    if len(listed) > _MAX_EDITS:
        return []
    sections = []
    for nth, edit in enumerate(listed, 1):
        old, new = (_first(edit, keys) if isinstance(edit, dict) else None for keys in (_OLD, _NEW))
        if old is None or new is None:
            return []
        title = "Change" if len(listed) == 1 else f"Change {nth} of {len(listed)}"
        if edit.get("replace_all") or edit.get("replaceAll"):
            title += ", everywhere"
        sections.append(Section(title, Body("edit", new, path, old), wraps=False))
    return sections


def _patch(fields: Mapping[str, Any], path: str) -> list[Section]:
    patch = _first(fields, _PATCH)
    if not patch or not _LOOKS_LIKE_PATCH.search(patch):
        return []
    return [Section("Patch", Body("patch", patch, path), wraps=False)]


def _content(fields: Mapping[str, Any], path: str) -> list[Section]:
    content = _first(fields, _CONTENT)
    if not path or content is None:
        return []
    return [Section("Content", Body("code", content, path), wraps=False)]


def _result(call: FullCall, result: str, path: str) -> Section:
    if call.family == "shell":
        return Section("Output", Body("terminal", result))
    if call.status != "ok" or has_placeholder(result):
        return Section("Result", Body("terminal", result))
    match call.family:
        case "read" if path:
            return Section("Content", Body("listing", result, path), wraps=False)
        case "subagent" | "web":
            return Section("Result", _guessed(result, "markdown"))
        case _:
            return Section("Result", _guessed(result), folded=call.family == "write")


def _guessed(text: str, otherwise: Style = "terminal") -> Body:
    return Body("json" if _is_json(text) else otherwise, text)


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def _json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def _first(fields: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((value for key in keys if isinstance(value := fields.get(key), str)), None)
