"""Reads the planning tools' lists, and summarises each call by what it changed."""

import re
from typing import Any

from msgspec import Struct

from runfall.agents.claude_code.records import digest
from runfall.agents.fields import as_dict, as_text, member
from runfall.agents.kit import remember
from runfall.agents.kit.planning import todo_progress, todos_in
from runfall.toolspec import Todo

_MAX_ITEMS = 64
_SUBJECT_CHARS = 120
_LISTED_TASK = re.compile(r"^(#\w+) \[(\w+)\] (.*)$", re.MULTILINE)


def plan_title(arguments: Any) -> str:
    return as_text(member(arguments, "plan")).lstrip("# \n").partition("\n")[0]


def task_change(arguments: Any) -> str:
    """Like "Task 2 in progress", or "Task 2 (new owner)"."""
    fields = as_dict(arguments)
    status = as_text(fields.get("status")).replace("_", " ")
    others = ", ".join(sorted(fields.keys() - {"taskId", "status"}))
    return f"Task {fields.get('taskId', '')} {status or (others and f'(new {others})')}".strip()


def created_task(arguments: Any, _result: str) -> list[Todo]:
    subject = as_text(member(arguments, "subject"))
    return [Todo(subject, detail=as_text(member(arguments, "description")))] if subject else []


def changed_task(arguments: Any, _result: str) -> list[Todo]:
    """Only a change of status alone makes an item. Any other change is best shown as its fields."""
    fields = as_dict(arguments)
    if fields.keys() != {"taskId", "status"}:
        return []
    status = as_text(fields["status"])
    return [Todo(f"Task {fields['taskId']}", "cancelled" if status == "deleted" else status)]


def listed_tasks(_arguments: Any, result: str) -> list[Todo]:
    return [Todo(f"{number} {subject}", status) for number, status, subject in _LISTED_TASK.findall(result)]


class Plan(Struct, omit_defaults=True):
    """What earlier calls have said of the tasks and the to-do list."""

    subjects: dict[str, str] = {}  # by task id
    done: list[str] = []  # digests of the completed to-do items

    def name_task(self, task: object) -> None:
        """Takes the `task` in the result of `TaskCreate` or `TaskGet`."""
        if (task_id := as_text(member(task, "id"))) and (subject := as_text(member(task, "subject"))):
            remember(self.subjects, task_id, subject[:_SUBJECT_CHARS], _MAX_ITEMS)

    def summary(self, name: str, arguments: Any) -> str | None:
        """The usual summary, then what the input leaves out. That sorts later, so it wins the merge."""
        if name in ("TaskUpdate", "TaskGet"):
            task_id = as_text(member(arguments, "taskId"))
            self.name_task({"id": task_id, "subject": member(arguments, "subject")})
            return f"{task_change(arguments)}: {self.subjects[task_id]}" if task_id in self.subjects else None
        if name == "TodoWrite":
            todos = todos_in(arguments, "todos", "content")
            done = [todo.text for todo in todos if todo.status == "completed"][-_MAX_ITEMS:]
            newly_done = [item for item in done if digest(item) not in self.done]
            self.done = [digest(item) for item in done]
            return f"{todo_progress(todos)}; completed: {', '.join(newly_done)}" if newly_done else None
        return None
