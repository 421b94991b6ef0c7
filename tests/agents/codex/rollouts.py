"""Writes small rollouts, in the shapes that the recordings show."""

import json
from datetime import UTC, datetime
from pathlib import Path

from tests.support.pipeline import export_of

FIXTURES = Path(__file__).parents[2] / "fixtures/codex"
START = 1_790_000_000_000


def ordered_id(number):
    return f"{number:08x}-0000-7000-8000-000000000000"


def calls_of(sessions):
    """Every call, by the id that the model gave it."""
    runs = (run for session in sessions for run in session["runs"])
    return {call["native_id"]: call for run in runs for call in run["tool_calls"]}


def runs_of(session):
    return sorted(session["runs"], key=lambda run: run["idx"])


def command_output(text="", state="exited with code 0", seconds=0.1):
    return f"Chunk ID: 1\nWall time: {seconds} seconds\nProcess {state}\nOutput:\n{text}"


class Rollout:
    """Each line is on disk when its method returns. `at` is in ms from `START`; by default 10 ms pass."""

    def __init__(self, home, number=1, paginated=True, at=0, **header):
        self.home, self.id = home, ordered_id(number)
        self.path = home / f"sessions/2026/09/21/rollout-2026-09-21T14-13-20-{self.id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.at, self.turn_number = at, number * 100
        self.ordinal = 0 if paginated else None
        self.line("session_meta", {"id": self.id, "cwd": "/shop", "cli_version": "0.177.3", **header})

    def line(self, kind, payload, at=None):
        self.at = self.at + 10 if at is None else at
        moment = datetime.fromtimestamp((START + self.at) / 1000, UTC).isoformat(timespec="milliseconds")
        record = {"timestamp": moment, "type": kind, "payload": payload}
        if self.ordinal is not None:
            record["ordinal"], self.ordinal = self.ordinal, self.ordinal + 1
        with self.path.open("a") as file:
            print(json.dumps(record), file=file)
        return self

    def event(self, kind, at=None, **fields):
        return self.line("event_msg", {"type": kind, **fields}, at)

    def model_item(self, kind, at=None, **fields):
        return self.line("response_item", {"type": kind, **fields}, at)

    @property
    def turn_id(self):
        return ordered_id(self.turn_number)

    def item(self, kind, id, start, end, turn_id=None, **fields):
        times = {"started_at_ms": START + start, "completed_at_ms": START + end}
        item = {"type": kind, "id": id, **fields}
        return self.event("item_completed", end, turn_id=turn_id or self.turn_id, item=item, **times)

    def start_turn(self):
        self.turn_number += 1
        return self.event("task_started", turn_id=self.turn_id)

    def type(self, text):
        self.message("user", text)
        if self.ordinal is None:
            return self.event("user_message", message=text)
        return self.item("UserMessage", "u", self.at, self.at, content=[{"type": "text", "text": text}])

    def prompt(self, text):
        return self.start_turn().type(text)

    def message(self, role, text):
        return self.model_item("message", role=role, content=[{"type": "output_text", "text": text}])

    def call(self, id, name="exec_command", at=None, **arguments):
        return self.model_item("function_call", at, call_id=id, name=name, arguments=json.dumps(arguments))

    def script(self, id, source, at=None):
        return self.model_item("custom_tool_call", at, call_id=id, name="exec", input=source)

    def output(self, id, output, at=None):
        return self.model_item("function_call_output", at, call_id=id, output=output)

    def tokens(self, total, last):
        usages = ({"input_tokens": 10 * count, "output_tokens": count} for count in (total, last))
        return self.event(
            "token_count", info=dict(zip(("total_token_usage", "last_token_usage"), usages, strict=True))
        )

    def finish(self, text="Done."):
        return self.message("assistant", text).event("task_complete")

    def session(self):
        return next(each for each in export_of("codex", self.home) if each["native_id"] == self.id)

    def calls(self):
        return calls_of([self.session()])
