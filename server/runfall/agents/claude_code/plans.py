"""Summarises the planning tools by what each call changed."""

from typing import Any

from msgspec import Struct

from runfall.agents.claude_code.records import digest
from runfall.agents.fields import as_dict, as_dicts, as_text, member

_MAX_ITEMS = 64
_SUBJECT_CHARS = 120


def plan_title(arguments: Any) -> str:
    return as_text(member(arguments, "plan")).lstrip("# \n").partition("\n")[0]


def task_change(arguments: Any) -> str:
    """Like "Task 2 in progress", or "Task 2 (new owner)"."""
    fields = as_dict(arguments)
    status = as_text(fields.get("status")).replace("_", " ")
    others = ", ".join(sorted(fields.keys() - {"taskId", "status"}))
    return f"Task {fields.get('taskId', '')} {status or (others and f'(new {others})')}".strip()


def todo_progress(arguments: Any) -> str:
    """Names the item in progress, or else the next one, and counts those that are done."""
    active, pending, done = (_todos(arguments, each) for each in ("in_progress", "pending", "completed"))
    count = f"{len(done)} of {len(as_dicts(member(arguments, 'todos')))} done"
    if active:
        return f"{', '.join(active)} ({count})"
    return f"Next: {pending[0]} ({count})" if pending else count


class Plan(Struct, omit_defaults=True):
    """What earlier calls have said of the tasks and the to-do list."""

    subjects: dict[str, str] = {}  # by task id
    done: list[str] = []  # digests of the completed to-do items

    def name_task(self, task: object) -> None:
        """Takes the `task` in the result of `TaskCreate` or `TaskGet`."""
        if (task_id := as_text(member(task, "id"))) and (subject := as_text(member(task, "subject"))):
            self.subjects[task_id] = subject[:_SUBJECT_CHARS]
            if len(self.subjects) > _MAX_ITEMS:
                del self.subjects[next(iter(self.subjects))]

    def summary(self, name: str, arguments: Any) -> str | None:
        """Adds what the input leaves out to the end of the usual summary, so that it wins their merge."""
        if name in ("TaskUpdate", "TaskGet"):
            task_id = as_text(member(arguments, "taskId"))
            self.name_task({"id": task_id, "subject": member(arguments, "subject")})
            return f"{task_change(arguments)}: {self.subjects[task_id]}" if task_id in self.subjects else None
        if name == "TodoWrite":
            done = _todos(arguments, "completed")[-_MAX_ITEMS:]
            newly_done = [item for item in done if digest(item) not in self.done]
            self.done = [digest(item) for item in done]
            return f"{todo_progress(arguments)}; completed: {', '.join(newly_done)}" if newly_done else None
        return None


def _todos(arguments: Any, status: str) -> list[str]:
    todos = as_dicts(member(arguments, "todos"))
    return [as_text(todo.get("content")) for todo in todos if todo.get("status") == status]
