"""The to-do and question tools that most agents have in one form or another, as entries for a tool table."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from runfall.agents.fields import Json, as_dicts, as_text, json_object, member
from runfall.toolspec import Question, Role, Todo, ToolSpec

# Finds the answers in a call's result, given a question of its input and that question's position.
Answers = Callable[[str, Json, int], Sequence[str]]

_QUOTED_ANSWER = re.compile(r'(.*?)"(?=, "|\.(?: |$)| user notes:| selected preview:|$)', re.DOTALL)


def todo_tool(items: str, text: str, fields: Mapping[Role, str] | None = None) -> ToolSpec:
    """A tool whose input has the whole list in the field `items`. Each item has `text` and a `status`."""

    def todos(tool_input: Any, _result: str = "") -> list[Todo]:
        return todos_in(tool_input, items, text)

    return ToolSpec("other", lambda tool_input: todo_progress(todos(tool_input)), fields or {}, todos=todos)


def todos_in(tool_input: Any, items: str, text: str) -> list[Todo]:
    listed = as_dicts(member(tool_input, items))
    return [Todo(each[text], as_text(each.get("status"))) for each in listed if as_text(each.get(text))]


def question_tool(answers: Answers) -> ToolSpec:
    """A tool whose input has `questions`, each with its `question` and `options`."""

    def questions(tool_input: Any, result: str = "") -> list[Question]:
        return [
            Question(asked["question"], _options(asked), answers(result, asked, nth))
            for nth, asked in enumerate(as_dicts(member(tool_input, "questions")))
            if as_text(asked.get("question"))
        ]

    return ToolSpec(
        "other",
        lambda tool_input: " · ".join(each.text for each in questions(tool_input)),
        questions=questions,
    )


def quoted_answers(result: str, question: Json, _nth: int) -> list[str]:
    """For a result like `"Which one?"="This, That"`, in which commas join several choices."""
    found = _QUOTED_ANSWER.match(result.partition(f'"{question["question"]}"="')[2])
    if not found:
        return []
    labels = _options(question)
    chosen = [label for label in labels if f", {label}, " in f", {found[1]}, "]
    is_all_chosen = len(", ".join(chosen)) == len(found[1])
    return chosen if is_all_chosen else [found[1]]


def json_answers(result: str, *path: str) -> list[str]:
    """The text or texts at `path` in the JSON object that ends a result."""
    value: Any = json_object(result[0 if result.startswith("{") else result.rfind("\n{") + 1 :])
    for name in path:
        value = member(value, name)
    return list(filter(None, map(as_text, value if isinstance(value, list) else [value])))


def _options(question: Json) -> dict[str, str]:
    options = as_dicts(question.get("options"))
    return {each["label"]: as_text(each.get("description")) for each in options if as_text(each.get("label"))}


def todo_progress(todos: Sequence[Todo]) -> str:
    """Names the items in progress, or else the next one, and counts those that are done."""
    active, pending, done = (
        [todo.text for todo in todos if todo.status == each]
        for each in ("in_progress", "pending", "completed")
    )
    count = f"{len(done)} of {len(todos)} done" if todos else ""
    if active:
        return f"{', '.join(active)} ({count})"
    return f"Next: {pending[0]} ({count})" if pending else count
