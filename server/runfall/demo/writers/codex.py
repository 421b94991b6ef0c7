"""Writes a rollout as Codex 0.177 does for a model that calls its tools directly."""

import json
import shlex
import uuid
from collections import Counter
from functools import cached_property
from pathlib import Path

from runfall.demo.writers.transcript import (
    Edit,
    Fetch,
    Json,
    Mcp,
    Read,
    Search,
    Shell,
    Tool,
    TranscriptWriter,
    Write,
    iso_time,
    new_id,
)

_VERSION = "0.177.3"
_MODEL = "gpt-5.5"


class CodexWriter(TranscriptWriter):
    role = "worker"

    _created = ""
    _ordinal = 0
    _turn = ""

    @property
    def path(self) -> Path:
        day = self.home.joinpath("sessions", *self._created[:10].split("-"))
        return day / f"rollout-{self._created[:19].replace(':', '-')}-{self.native_id}.jsonl"

    def prompt(self, text: str, *, at: int | None = None) -> None:
        ts = self._timestamp(at)
        if not self._created:
            self._created = iso_time(ts)
            thread = {"id": self.native_id, "timestamp": self._created, "cwd": self.cwd}
            client = {"cli_version": _VERSION, "source": "cli", "history_mode": "paginated"}
            self._line(ts, "session_meta", **thread, **client, git={"branch": self.branch})
        self._turn = str(uuid.uuid4())
        self._line(ts, "event_msg", type="task_started", turn_id=self._turn, started_at=ts // 1000)
        self._line(ts, "turn_context", turn_id=self._turn, cwd=self.cwd, model=_MODEL)
        self._item(ts, ts, type="UserMessage", id=new_id(), content=[{"type": "text", "text": text}])

    def think(self, text: str, *, at: int | None = None) -> None:
        ts, item = self._timestamp(at), new_id("rs_")
        self._item(ts, ts, type="Reasoning", id=item, summary_text=[text])
        summary = [{"type": "summary_text", "text": text}]
        self._line(ts, "response_item", type="reasoning", id=item, summary=summary)

    def say(self, text: str, *, at: int | None = None) -> None:
        ts, item = self._timestamp(at), new_id("msg_")
        self._item(ts, ts, type="AgentMessage", id=item, content=[{"type": "Text", "text": text}])
        content = [{"type": "output_text", "text": text}]
        self._line(ts, "response_item", type="message", id=item, role="assistant", content=content)

    def call(self, tool: Tool, *, at: int | None = None) -> str:
        ts, call = self._timestamp(at), new_id("call_")
        self._open_calls[call] = tool, ts
        self._line(ts, "response_item", call_id=call, **_request(tool))
        self._record_usage(ts, tool)
        return call

    def key_of(self, call: str) -> str:
        return f"{self._turn}/{call}"

    def result(self, call: str, text: str, *, exit_code: int = 0, at: int | None = None) -> None:
        ts = self._timestamp(at)
        tool, began = self._open_calls.pop(call)
        request = _request(tool)
        wall_time = f"Wall time: {(ts - began) / 1000:.4f} seconds"
        item: Json = {"id": call, "status": "failed" if exit_code else "completed"}
        if request["name"] == "exec_command":
            self._item(began, ts, **item, type="CommandExecution", exit_code=exit_code)
            text = f"{wall_time}\nProcess exited with code {exit_code}\nOutput:\n{text}"
        elif request["name"] == "apply_patch":
            self._item(began, ts, **item, type="FileChange")
            text = f"Exit code: {exit_code}\n{wall_time}\nOutput:\n{text}"
        elif isinstance(tool, Mcp):
            self._item(began, ts, **item, type="McpToolCall", server=tool.server, tool=tool.tool)
        self._line(ts, "response_item", type=f"{request['type']}_output", call_id=call, output=text)

    def finish(self, text: str, *, at: int | None = None) -> None:
        self.say(text, at=at)
        ts = self._last_ts
        self._record_usage(ts, text)
        self._line(ts, "event_msg", type="task_complete", turn_id=self._turn, last_agent_message=text)

    @cached_property
    def _total(self) -> Counter[str]:
        return Counter()

    def _record_usage(self, ts: int, reply: object) -> None:
        tokens = self._next_usage(reply)
        usage = {
            "input_tokens": tokens.fresh + tokens.cached,
            "cached_input_tokens": tokens.cached,
            "output_tokens": tokens.output,
        }
        self._total.update(usage)
        info = {"total_token_usage": self._total, "last_token_usage": usage}
        self._line(ts, "event_msg", type="token_count", info=info)

    def _item(self, began: int, ts: int, **item: object) -> None:
        span = {"started_at_ms": began, "completed_at_ms": ts}
        self._line(ts, "event_msg", type="item_completed", turn_id=self._turn, item=item, **span)

    def _line(self, ts: int, kind: str, **payload: object) -> None:
        self._append({"timestamp": iso_time(ts), "ordinal": self._ordinal, "type": kind, "payload": payload})
        self._ordinal += 1


def _request(tool: Tool) -> Json:
    match tool:
        case Shell(command):
            return _function("exec_command", {"cmd": command})
        case Read(path):
            return _request(Shell(f"sed -n '1,200p' {path}"))
        case Search(pattern):
            return _request(Shell(f"rg -n {shlex.quote(pattern)}"))
        case Fetch(url):
            return _request(Shell(f"curl -sL {shlex.quote(url)}"))
        case Edit(path, old, new):
            return _patch(f"*** Update File: {path}\n@@\n{_marked('-', old)}{_marked('+', new)}")
        case Write(path, content):
            return _patch(f"*** Add File: {path}\n{_marked('+', content)}")
        case Mcp(server, name, arguments):
            return {**_function(name, arguments), "namespace": f"mcp__{server}"}
    return _function(tool.name, tool.input)


def _function(name: str, arguments: Json) -> Json:
    return {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}


def _patch(body: str) -> Json:
    patch = f"*** Begin Patch\n{body}*** End Patch\n"
    return {"type": "custom_tool_call", "name": "apply_patch", "input": patch}


def _marked(sign: str, text: str) -> str:
    return "".join(f"{sign}{line}\n" for line in text.splitlines())
