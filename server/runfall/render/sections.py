"""Chooses the parts of a call to show, and their style, from its family and the fields of its input."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from runfall.guard import guarded
from runfall.model import FullCall
from runfall.render import checklist, listing
from runfall.render.tree import Body, Style, has_placeholder
from runfall.source import Agent
from runfall.text import is_cut, without_escapes
from runfall.toolspec import Role, ToolSpec, command_line, spec_of

_LOOKS_LIKE_PATCH = re.compile(r"^(?:\*\*\* (?:Begin Patch|(?:Add|Update|Delete) File: )|@@ )", re.MULTILINE)
_WRAPPED_ERROR = re.compile(r"<(\w{0,20}error)>(?P<text>.*)</\1>\s*", re.DOTALL)
_MAX_EDITS = 100

T = TypeVar("T")


class Section(Struct, frozen=True):
    title: str
    body: Body
    folded: bool = False
    wraps: bool = True  # the lines of a file or of a table are easier to read unbroken
    result_line: int | None = None  # if it shows the result: which line of that it starts with, from 1

    @property
    def text(self) -> str:
        """The text to put on the clipboard."""
        if self.body.style == "listing":
            return "\n".join(listing.parse(self.body.text).lines)
        return without_escapes(self.body.text) if self.body.style == "terminal" else self.body.text

    @property
    def cut(self) -> bool:
        return is_cut(self.body.text) or is_cut(self.body.before)


class _Input(Struct, frozen=True):
    """A call's input, or one edit in it, whose fields are looked up by their role."""

    fields: Mapping[str, Any]
    spec: ToolSpec

    def text(self, role: Role) -> str | None:
        values = map(self.fields.get, self.spec.field_names(role))
        return next((value for value in values if isinstance(value, str)), None)


def sections_of(call: FullCall, agent: Agent | None, last_reply: str = "") -> list[Section]:
    """Returns the input, any result, and the raw input. `agent` is `None` if it is not installed here.

    `last_reply` is that of the call's subagent, if that has finished.
    """
    raw = call.input if isinstance(call.input, str) else _json_text(call.input)
    given = _input_of(call, agent)
    planning, is_result_redundant = _planning(call, given)
    sections = planning or list(_known_input(call, given))
    if not sections and call.input not in (None, {}, ""):
        sections.append(Section("Input", _guessed(raw)))
    if call.result:
        result = _from_first_line(_result(call, call.result, given.text("path") or ""))
        answer = _answer(call, call.result, given.spec, last_reply)
        if answer is None:
            sections.append(
                replace(result, folded=True) if is_result_redundant and call.status == "ok" else result
            )
        else:
            sections += [Section("Result", _guessed(answer, "markdown"))] if answer else []
            raw_result = _from_first_line(Section("Raw result", Body("terminal", call.result), folded=True))
            sections.append(raw_result)
    if call.input is not None:
        name = "" if isinstance(call.input, str) else "json"
        sections.append(Section("Raw input", Body("code", raw, name), folded=True))
    return sections


def changes_of(call: FullCall, agent: Agent | None) -> tuple[str, list[Body]]:
    """Returns the file that a call's input names, if any, and the edits, patch or content that it gives."""
    given = _input_of(call, agent)
    path = given.text("path") or ""
    return path, [section.body for section in _changes(given, path)]


def _input_of(call: FullCall, agent: Agent | None) -> _Input:
    # A tool that takes free text has no fields: that text is its `input`.
    fields = call.input if isinstance(call.input, dict) else {"input": call.input}
    return _Input(fields, spec_of(call.name, agent.tools if agent else {}))


def _planning(call: FullCall, given: _Input) -> tuple[list[Section], bool]:
    """Returns the call's plan, to-do list and questions, and whether its result adds nothing to them."""
    sections = []
    if call.family == "other" and (plan := given.text("plan")):
        sections.append(Section("Plan", Body("markdown", plan)))
    if todos := _read(given.spec.todos, call):
        sections.append(Section("To-do list", Body("checklist", checklist.todo_lines(todos))))
    questions = _read(given.spec.questions, call)
    for nth, question in enumerate(questions, 1):
        title = "Question" if len(questions) == 1 else f"Question {nth} of {len(questions)}"
        sections.append(Section(title, Body("checklist", checklist.question_lines(question))))
    return sections, bool(sections) and all(question.answers for question in questions)


def _read(reader: Callable[[Any, str], Sequence[T]] | None, call: FullCall) -> Sequence[T]:
    with guarded(f"A function of the tool {call.name!r}"):
        return reader(call.input, call.result or "") if reader else ()
    return ()


def _answer(call: FullCall, result: str, spec: ToolSpec, last_reply: str) -> str | None:
    """Returns a subagent's answer, which is empty until it has one. `None` if that is the whole result."""
    if call.family != "subagent" or call.status != "ok":
        return None
    only_confirms_launch = call.background and call.child_session_id
    answer = "" if only_confirms_launch else result
    if spec.answer:
        with guarded(f"The answer function of the tool {call.name!r}"):
            answer = spec.answer(result)
    return None if answer.strip() == result.strip() else answer or last_reply


def _known_input(call: FullCall, given: _Input) -> Iterator[Section]:
    match call.family:
        case "shell":
            yield from _command(given)
        case "read" if path := given.text("path"):
            yield Section("File", Body("code", path))
        case "write":
            yield from _change(given)
        case "subagent" if prompt := given.text("prompt"):
            yield Section("Prompt", Body("text", prompt))
        case "subagent" if script := given.text("script"):
            yield Section("Script", Body("code", script, "javascript"))


def _command(given: _Input) -> Iterator[Section]:
    command = given.text("command") or _command_from_words(given)
    if command:
        yield Section("Command", Body("code", command, "bash"))
    elif script := given.text("script"):
        yield Section("Script", Body("code", script, "javascript" if "await " in script else ""))
    if command and (folder := given.text("folder")):
        yield Section("Folder", Body("code", folder))


def _command_from_words(given: _Input) -> str | None:
    words = given.fields.get(given.spec.field_names("command")[0])
    return command_line(words) if isinstance(words, list) else None


def _change(given: _Input) -> Iterator[Section]:
    path = given.text("path") or ""
    changes = _changes(given, path)
    if changes and path:
        yield Section("File", Body("code", path))
    yield from changes


def _changes(given: _Input, path: str) -> list[Section]:
    return _edits(given, path) or _patch(given, path) or _content(given, path)


def _edits(given: _Input, path: str) -> list[Section]:
    """Returns a section for each edit, or none if one lacks its old or new text: its diff would mislead."""
    listed = given.fields["edits"] if isinstance(given.fields.get("edits"), list) else [given.fields]
    if len(listed) > _MAX_EDITS or not all(isinstance(fields, dict) for fields in listed):
        return []
    sections = []
    for nth, fields in enumerate(listed, 1):
        edit = _Input(fields, given.spec)
        old, new = edit.text("old"), edit.text("new")
        if old is None or new is None:
            return []
        title = "Change" if len(listed) == 1 else f"Change {nth} of {len(listed)}"
        if fields.get("replace_all") or fields.get("replaceAll"):
            title += ", everywhere"
        sections.append(Section(title, Body("edit", new, path, old), wraps=False))
    return sections


def _patch(given: _Input, path: str) -> list[Section]:
    patch = given.text("patch")
    if not patch or not _LOOKS_LIKE_PATCH.search(patch):
        return []
    return [Section("Patch", Body("patch", patch, path), wraps=False)]


def _content(given: _Input, path: str) -> list[Section]:
    content = given.text("content")
    if not path or content is None:
        return []
    return [Section("Content", Body("code", content, path), wraps=False)]


def _result(call: FullCall, result: str, path: str) -> Section:
    if call.status != "ok" and (wrapped := _WRAPPED_ERROR.fullmatch(result)):
        result = wrapped["text"]
    if call.family == "shell":
        return Section("Output", Body("terminal", result), wraps=False)
    if call.status != "ok" or has_placeholder(result):
        return Section("Result", Body("terminal", result))
    match call.family:
        case "read" if path:
            return Section("Content", Body("listing", result, path), wraps=False)
        case "subagent" | "web":
            return Section("Result", _guessed(result, "markdown"))
        case "search":
            return Section("Result", _guessed(result), wraps=_is_json(result))
        case _:
            return Section("Result", _guessed(result), folded=call.family == "write")


def _from_first_line(result: Section) -> Section:
    """Notes the first line of a result that is shown. Empty lines and a tool's header are not."""
    text = result.body.text
    if result.body.style == "listing":
        return replace(result, result_line=listing.parse(text).header_rows + 1)
    body = Body(result.body.style, text.lstrip("\n"), result.body.name)
    return replace(result, body=body, result_line=len(text) - len(body.text) + 1)


def _guessed(text: str, otherwise: Style = "terminal") -> Body:
    return Body("json" if _is_json(text) else otherwise, text)


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def _json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)
