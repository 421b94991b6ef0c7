"""Writes transcripts, subagent files and the status file as Claude Code 2.1 does."""

import json
import re
import uuid
from pathlib import Path
from typing import Self

from runfall.demo.writers.transcript import (
    Edit,
    Fetch,
    Json,
    Mcp,
    Native,
    PairWriter,
    Read,
    Search,
    Shell,
    Tool,
    Write,
    iso_time,
    new_id,
)

_VERSION = "2.1.358"
_MODEL = "claude-opus-5-6"
_DOLLARS_PER_TOKEN = {"fresh": 6.25e-6, "cached": 0.5e-6, "output": 25e-6}
_REFUSAL = "The user doesn't want to proceed with this tool use."

# A made-up session has no process. It names another PID namespace, so runfall does not report it as dead.
_PID_DOMAIN = f"linux:{'0' * 32}:pid:[1]"


class ClaudeCodeWriter(PairWriter):
    _parent_call: tuple["ClaudeCodeWriter", str] | None = None  # in a subagent: its parent, and the call
    _last_uuid: str | None = None
    _reply: Json | None = None  # what the lines of the current API message share
    _turn_ts: int | None = None
    _cost = 0.0
    _approved: frozenset[str] = frozenset()

    @property
    def path(self) -> Path:
        if self._parent_call:
            return self._root.path.with_suffix("") / "subagents" / f"agent-{self.native_id}.jsonl"
        return self.home / "projects" / re.sub("[^A-Za-z0-9]", "-", self.cwd) / f"{self.native_id}.jsonl"

    def prompt(self, text: str, *, at: int | None = None) -> None:
        ts = self._timestamp(at)
        self._user(ts, text, origin={"kind": "human"}, promptSource="typed")
        if self.title and self._turn_ts is None:
            self._record("ai-title", aiTitle=self.title)
        self._turn_ts = ts
        self._set_status("busy", ts)

    def think(self, text: str, *, at: int | None = None) -> None:
        self._assistant(self._timestamp(at), {"type": "thinking", "thinking": text, "signature": ""})

    def say(self, text: str, *, at: int | None = None) -> None:
        self._assistant(self._timestamp(at), {"type": "text", "text": text})

    def call(self, tool: Tool, *, at: int | None = None) -> str:
        ts = self._timestamp(at)
        call = new_id("toolu_01")
        native = self._native(tool)
        self._open_calls[call] = tool, ts
        self._assistant(ts, {"type": "tool_use", "id": call, "name": native.name, "input": native.input})
        return call

    def result(self, call: str, text: str, *, exit_code: int = 0, at: int | None = None) -> None:
        tool, _ = self._open_calls[call]
        if exit_code and self._native(tool).name == "Bash":
            text = f"Exit code {exit_code}\n{text}"
        self._tool_result(self._timestamp(at), call, text, is_error=exit_code != 0)

    def finish(self, text: str, *, at: int | None = None) -> None:
        ts = self._timestamp(at)
        self._reply = None
        self._assistant(ts, {"type": "text", "text": text}, "end_turn")
        if self._parent_call:
            parent, call = self._parent_call
            outcome = {"status": "completed", "agentId": self.native_id}
            parent._tool_result(ts, call, text, toolUseResult=outcome)
        else:
            self._line("system", ts, subtype="turn_duration", durationMs=ts - (self._turn_ts or ts))
            self._set_status("idle", ts)

    def ask(self, tool: Tool, *, at: int | None = None) -> str:
        call = self.call(tool, at=at)
        self._set_status("waiting", self._last_ts, waitingFor="permission prompt")
        return call

    def approve(self, call: str, *, at: int | None = None) -> None:
        ts = self._timestamp(at)
        self._approved |= {call}
        if not self._parent_call:
            native = self._native(self._open_calls[call][0])
            self._record(
                "call-started", timestamp=iso_time(ts), toolUseId=call, name=native.name, input=native.input
            )
        self._set_status("busy", ts)

    def deny(self, call: str, *, at: int | None = None) -> None:
        ts = self._timestamp(at)
        self._reject(ts, call, toolDenialBeforeRun=True, toolDenialByPerson=True)
        self.interrupt(at=ts)

    def interrupt(self, *, at: int | None = None) -> None:
        ts = self._timestamp(at)
        for call in list(self._open_calls):
            self._reject(ts, call, toolCallEnded="stopped_during_run")
        self._user(ts, [{"type": "text", "text": "[Request interrupted by user for tool use]"}])
        self._set_status("idle", ts)

    def background(self, call: str, *, at: int | None = None) -> None:
        task = _task_of(call)
        text = f"Command running in background with ID: {task}."
        self._tool_result(self._timestamp(at), call, text, toolUseResult={"backgroundTaskId": task})

    def background_ended(self, call: str, *, at: int | None = None) -> None:
        content = (
            f"<task-notification>\n<task-id>{_task_of(call)}</task-id>\n<tool-use-id>{call}</tool-use-id>\n"
            "<status>completed</status>\n</task-notification>"
        )
        timestamp = iso_time(self._timestamp(at))
        self._root._record("queue-operation", operation="enqueue", timestamp=timestamp, content=content)

    def delegate(self, title: str, prompt: str, *, at: int | None = None) -> Self:
        kind = "general-purpose"
        call = self.call(
            Native("Agent", {"description": title, "prompt": prompt, "subagent_type": kind}), at=at
        )
        child = type(self)(self.home, cwd=self.cwd, branch=self.branch)
        child.native_id = new_id("a", 16)
        child._parent_call = self, call
        child._user(child._timestamp(self._last_ts), prompt)
        meta = {"agentType": kind, "description": title, "toolUseId": call, "requestShape": "foreground"}
        if self._parent_call:
            meta["parentAgentId"] = self.native_id
        child.path.with_suffix(".meta.json").write_text(json.dumps(meta))
        return child

    def leave(self, *, at: int | None = None) -> None:
        self._record("cost-state", totalCostUSD=round(self._cost, 4))
        self._status_path.unlink(missing_ok=True)

    @property
    def _root(self) -> "ClaudeCodeWriter":
        return self._parent_call[0]._root if self._parent_call else self

    @property
    def _status_path(self) -> Path:
        return self.home / "sessions" / f"{int(self._root.native_id[:7], 16) + 2}.json"

    def _native(self, tool: Tool) -> Native:
        match tool:
            case Shell(command):
                return Native("Bash", {"command": command})
            case Read(path):
                return Native("Read", {"file_path": self._in_project(path)})
            case Edit(path, old, new):
                change = {"old_string": old, "new_string": new}
                return Native("Edit", {"file_path": self._in_project(path), **change})
            case Write(path, content):
                return Native("Write", {"file_path": self._in_project(path), "content": content})
            case Search(pattern):
                return Native("Grep", {"pattern": pattern, "output_mode": "content"})
            case Fetch(url):
                return Native("WebFetch", {"url": url, "prompt": "Summarize this page."})
            case Mcp(server, name, arguments):
                return Native(f"mcp__{server}__{name}", arguments)
        return tool

    def _reject(self, ts: int, call: str, **fields: object) -> None:
        self._tool_result(ts, call, _REFUSAL, is_error=True, toolDenialKind="user-rejected", **fields)

    def _tool_result(self, ts: int, call: str, text: str, is_error: object = False, **fields: object) -> None:
        del self._open_calls[call]
        if call in self._approved:
            fields["permissionDecision"] = {"decision": "accept", "source": "user_temporary"}
        block = {"type": "tool_result", "tool_use_id": call, "content": text, "is_error": is_error}
        self._user(ts, [block], **fields)

    def _user(self, ts: int, content: str | list[Json], **fields: object) -> None:
        self._reply = None
        self._line("user", ts, message={"role": "user", "content": content}, **fields)

    def _assistant(self, ts: int, block: Json, stop_reason: str = "tool_use") -> None:
        if self._reply is None:
            tokens = self._next_usage(block)
            self._root._cost += sum(getattr(tokens, kind) * usd for kind, usd in _DOLLARS_PER_TOKEN.items())
            usage = {
                "input_tokens": 6,
                "cache_creation_input_tokens": tokens.fresh,
                "cache_read_input_tokens": tokens.cached,
                "output_tokens": tokens.output,
            }
            self._reply = {"id": new_id("msg_01"), "role": "assistant", "model": _MODEL, "usage": usage}
        self._line("assistant", ts, message={**self._reply, "content": [block], "stop_reason": stop_reason})

    def _line(self, kind: str, ts: int, **fields: object) -> None:
        """Write a line of the conversation, linked to the previous one."""
        parent, self._last_uuid = self._last_uuid, str(uuid.uuid4())
        if self._parent_call:
            fields["agentId"] = self.native_id
        self._record(
            kind,
            parentUuid=parent,
            isSidechain=self._parent_call is not None,
            **fields,
            uuid=self._last_uuid,
            timestamp=iso_time(ts),
            cwd=self.cwd,
            version=_VERSION,
            gitBranch=self.branch,
        )

    def _record(self, kind: str, **fields: object) -> None:
        self._append({"type": kind, **fields, "sessionId": self._root.native_id})

    def _set_status(self, status: str, ts: int, **fields: str) -> None:
        path = self._status_path
        process = {"pid": int(path.stem), "pidDomain": _PID_DOMAIN, "version": _VERSION, "entrypoint": "cli"}
        session = {"sessionId": self._root.native_id, "cwd": self.cwd}
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({**process, **session, "status": status, "statusUpdatedAt": ts, **fields}))


def _task_of(call: str) -> str:
    return f"b{call[-8:]}"
