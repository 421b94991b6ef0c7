"""Writes a JSONL transcript and its entry in sessions.json as OpenClaw 2026.7 does."""

import json
import shlex
from pathlib import Path

from runfall.demo.writers.transcript import (
    Edit,
    Fetch,
    Json,
    Mcp,
    Native,
    Read,
    Search,
    Shell,
    Tool,
    TranscriptWriter,
    Write,
    iso_time,
    new_id,
)

_MODEL = "claude-sonnet-4-6"


class OpenClawWriter(TranscriptWriter):
    role = "assistant"

    _last_entry: str | None = None
    _pending_blocks: tuple[Json, ...] = ()  # a reply is one entry, written at its call or its end

    @property
    def path(self) -> Path:
        return self.home / "agents" / "main" / "sessions" / f"{self.native_id}.jsonl"

    def prompt(self, text: str, *, at: int | None = None) -> None:
        ts = self._timestamp(at)
        if self._last_entry is None:
            header = {"id": self.native_id, "timestamp": iso_time(ts), "cwd": self.cwd}
            self._append({"type": "session", "version": 3, **header})
            self._register(ts)
        self._message(ts, role="user", content=text)

    def think(self, text: str, *, at: int | None = None) -> None:
        self._pending_blocks += ({"type": "thinking", "thinking": text},)

    def say(self, text: str, *, at: int | None = None) -> None:
        self._pending_blocks += ({"type": "text", "text": text},)

    def call(self, tool: Tool, *, at: int | None = None) -> str:
        ts, call, native = self._timestamp(at), new_id("toolu_01"), _native(tool)
        self._open_calls[call] = tool, ts
        block = {"type": "toolCall", "id": call, "name": native.name, "arguments": native.input}
        self._reply(ts, block, "toolUse")
        return call

    def result(self, call: str, text: str, *, exit_code: int = 0, at: int | None = None) -> None:
        ts = self._timestamp(at)
        tool, began = self._open_calls.pop(call)
        name = _native(tool).name
        details = {"status": "completed", "exitCode": exit_code, "durationMs": ts - began}
        self._message(
            ts,
            role="toolResult",
            toolCallId=call,
            toolName=name,
            content=[{"type": "text", "text": text}],
            details=details if name == "exec" else {},
            isError=exit_code != 0,
        )

    def finish(self, text: str, *, at: int | None = None) -> None:
        self._reply(self._timestamp(at), {"type": "text", "text": text}, "stop")

    def _reply(self, ts: int, last_block: Json, stop_reason: str) -> None:
        content, self._pending_blocks = [*self._pending_blocks, last_block], ()
        tokens = self._next_usage(content)
        dollars = (3 * tokens.fresh + 0.3 * tokens.cached + 15 * tokens.output) / 1e6
        usage = {
            "input": tokens.fresh,
            "output": tokens.output,
            "cacheRead": tokens.cached,
            "cacheWrite": 0,
            "cost": {"total": dollars},
        }
        self._message(
            ts, role="assistant", content=content, model=_MODEL, usage=usage, stopReason=stop_reason
        )

    def _message(self, ts: int, **message: object) -> None:
        parent, self._last_entry = self._last_entry, new_id(digits=8)
        entry = {"type": "message", "id": self._last_entry, "parentId": parent, "timestamp": iso_time(ts)}
        self._append({**entry, "message": {**message, "timestamp": ts}})

    def _register(self, ts: int) -> None:
        index = self.path.with_name("sessions.json")
        sessions = json.loads(index.read_bytes()) if index.exists() else {}
        key = f"agent:main:telegram:group:-{int(self.native_id[:8], 16)}"
        sessions[key] = {"sessionId": self.native_id, "updatedAt": ts, "label": self.title}
        index.write_text(json.dumps(sessions, indent=2))


def _native(tool: Tool) -> Native:
    match tool:
        case Shell(command):
            return Native("exec", {"command": command})
        case Read(path):
            return Native("read", {"path": path})
        case Edit(path, old, new):
            return Native("edit", {"path": path, "oldText": old, "newText": new})
        case Write(path, content):
            return Native("write", {"path": path, "content": content})
        case Search(pattern):
            return _native(Shell(f"grep -rn {shlex.quote(pattern)} ."))
        case Fetch(url):
            return Native("web_fetch", {"url": url})
        case Mcp(server, name, arguments):
            return Native(f"{server}__{name}", arguments)
    return tool
