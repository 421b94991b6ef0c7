"""Reads what background work reports: the notification of a task's end, and a teammate's message."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from runfall.agents.fields import as_text, epoch_ms, json_object
from runfall.agents.kit import remember
from runfall.events import CallEnded, Event, Outcome, TaskEnded

NOTIFICATION = "<task-notification>"
TASK_OUTCOMES: dict[str, Outcome] = {
    "completed": "ok",
    "failed": "error",
    "killed": "interrupted",
    "stopped": "interrupted",
}

_LEAD = "team-lead"
_MESSAGE_STARTS = ("<teammate-message ", "Another Claude session sent a message:\n<teammate-message ")
_MESSAGE = re.compile(r'teammate_id="([^"]*)"(?:[^">]|"[^"]*")*>(.*)</teammate-message>', re.DOTALL)
_FIELD = re.compile(r"<(task-id|status|summary)>([^\n]{0,2000}?)</\1>")
_EXIT_CODE = re.compile(r"exit code (-?\d{1,10})\b[^\"]*$")
_MAX_LAUNCHES = 32


class Report(NamedTuple):
    task: str
    status: Outcome | None = None  # if the work has ended
    exit_code: int | None = None
    answer: str = ""
    ts: int | None = None  # if it says when it was sent


class TeamMessage(NamedTuple):
    sender: str
    text: str
    is_idle: bool  # it says that the sender's turn has ended, and `text` is its last reply
    ts: int | None = None

    def __str__(self) -> str:
        if self.sender == _LEAD:
            return self.text
        head = f"{self.sender} is idle" if self.is_idle else self.sender
        return f"{head}: {self.text}" if self.text else head


class Launches(Struct, omit_defaults=True):
    """The calls whose subagent works in the background and has not answered yet."""

    waiting: dict[str, tuple[str, int, int]] = {}  # by task: the key, time and place of the result

    def add(self, ended: CallEnded) -> None:
        assert ended.task is not None
        remember(self.waiting, ended.task, (ended.key, ended.ts, ended.position), _MAX_LAUNCHES)

    def events(self, session: str, ts: int, report: Report) -> Iterator[Event]:
        task, status, exit_code, answer, sent_ts = report
        if status:
            yield TaskEnded(session=session, task=task, ts=sent_ts or ts, status=status, exit_code=exit_code)
        if answer and task in self.waiting:
            key, launched_ts, place = self.waiting.pop(task)
            yield CallEnded(
                session=session,
                key=key,
                ts=launched_ts,
                place=place,
                status="ok",
                result=answer,
                is_answer=True,
            )


def is_notification(text: str) -> bool:
    return text.lstrip().startswith((NOTIFICATION, "[SYSTEM NOTIFICATION"))


def teammate_task(name: str) -> str:
    """A teammate's messages give its name and not its id, so the name stands for its work."""
    return f"teammate {name}"


def reports(text: str) -> Iterator[Report]:
    if messages := team_messages(text):
        for sender, body, is_idle, ts in messages:
            yield Report(teammate_task(sender), "ok" if is_idle else None, answer=body, ts=ts)
        return
    for notice in text.split(NOTIFICATION)[1:]:
        head, _, rest = notice.partition("<result>")
        fields = dict(_FIELD.findall(head))
        if task := fields.get("task-id"):
            exited = _EXIT_CODE.search(fields.get("summary", ""))
            status, answer = TASK_OUTCOMES.get(fields.get("status", "")), rest.rpartition("</result>")[0]
            yield Report(task, status, int(exited[1]) if exited else None, answer.strip())


def team_messages(text: str) -> list[TeamMessage]:
    if not text.startswith(_MESSAGE_STARTS):
        return []
    matches = map(_MESSAGE.match, text.split("<teammate-message ")[1:])
    return [_team_message(found[1], found[2].strip()) for found in matches if found]


def is_from_lead(messages: list[TeamMessage]) -> bool:
    return any(message.sender == _LEAD for message in messages)


def _team_message(sender: str, body: str) -> TeamMessage:
    if body.startswith('{"type":"idle_notification"'):
        idle = json_object(body)
        return TeamMessage(
            sender, as_text(idle.get("result")), is_idle=True, ts=epoch_ms(idle.get("timestamp"))
        )
    return TeamMessage(sender, body, is_idle=False)
