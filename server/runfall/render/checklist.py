"""To-do lists and questions. Each is written as plain lines for the clipboard, and drawn from those."""

from collections.abc import Iterable

from runfall.render.tree import Element, Node
from runfall.toolspec import Question, Todo

_MARKS = {
    "completed": "[x] ",
    "in_progress": "[>] ",
    "cancelled": "[-] ",
    "pending": "[ ] ",
    "chosen": "(x) ",
    "offered": "( ) ",
}
_STATES = {mark: state for state, mark in _MARKS.items()}
_INDENT = "    "


def todo_lines(todos: Iterable[Todo]) -> str:
    return "\n".join(_item(todo.status, todo.text, todo.detail) for todo in todos)


def question_lines(question: Question) -> str:
    options = (
        _item("chosen" if label in question.answers else "offered", label, description)
        for label, description in question.options.items()
    )
    answer = [f"Answer: {_one_line(', '.join(question.answers))}"] if question.answers else []
    return "\n".join([_one_line(question.text), *options, *answer])


def render(text: str) -> list[Node]:
    nodes: list[Node] = []
    items: list[Node] = []
    for line in text.split("\n"):
        mark, rest = line[: len(_INDENT)], line[len(_INDENT) :]
        if mark in _STATES:
            if not items:
                nodes.append(Element("checklist", items))
            items.append(Element("item", [rest], _STATES[mark]))
        elif mark == _INDENT and items and isinstance(item := items[-1], Element):
            item.children.append(Element("remark", [rest]))
        else:
            nodes.append(Element("p", [line]))
            items = []
    return nodes


def _item(state: str, text: str, detail: str) -> str:
    line = _MARKS.get(state, _MARKS["pending"]) + _one_line(text)
    return f"{line}\n{_INDENT}{_one_line(detail)}" if detail.strip() else line


def _one_line(text: str) -> str:
    return " ".join(text.split())
