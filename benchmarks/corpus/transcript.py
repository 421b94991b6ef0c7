"""One session's lines, as Claude Code writes them: a block a line, and usage on each line of a reply."""

import os
import uuid
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any, Self

import msgspec

from benchmarks.corpus.calls import Call
from benchmarks.corpus.text import PROSE, about, lines
from runfall.demo.writers.transcript import Json, iso_time

MODEL = "claude-sonnet-4-5-20250929"
_LAST_LINE_BYTES = 4096


class Transcript:
    """`time` is its clock, in epoch seconds. Lines reach the file with `flush` or `save`."""

    def __init__(self, home: Path, cwd: str, time: float, chance: Random) -> None:
        self.cwd, self.time, self.chance = cwd, time, chance
        self.id = self._uuid()
        self.path = home / "projects" / cwd.replace("/", "-") / f"{self.id}.jsonl"
        self.size = 0
        self.children: list[Transcript] = []
        self._agent_id: str | None = None
        self._last_uuid: str | None = None
        self._unwritten: list[bytes] = []
        self._prompt_time = time
        self._context_tokens = 14_000

    @classmethod
    def resume(cls, path: Path, time: float, chance: Random) -> Self:
        """Goes on with a session that has finished its last run."""
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _LAST_LINE_BYTES))
            last = msgspec.json.decode(file.readlines()[-1])
        session = cls(path.parents[2], last["cwd"], time, chance)
        session.id, session.path, session._last_uuid = last["sessionId"], path, last["uuid"]
        return session

    def prompt(self, text: str) -> None:
        self._prompt_time = self.time
        self._line("user", message={"role": "user", "content": text})
        if self._agent_id is None:
            snapshot: Json = {
                "messageId": self._last_uuid,
                "trackedFileBackups": {},
                "timestamp": self._stamp(),
            }
            self._add({"type": "file-history-snapshot", "messageId": self._last_uuid, "snapshot": snapshot})

    def step(self, thought_seconds: float, *calls: Call) -> list[str]:
        """A reply that asks for these calls, then their results as each ends. Returns their ids."""
        chance, lead = self.chance, []
        if chance.random() < 0.4:
            thought = lines(chance, PROSE, about(chance, 4, 40))
            lead.append({"type": "thinking", "thinking": thought, "signature": chance.randbytes(180).hex()})
        if chance.random() < 0.5:
            lead.append({"type": "text", "text": lines(chance, PROSE, about(chance, 1, 5))})
        self.time += thought_seconds
        asked_time, ids = self.time, self.ask(*calls, lead=lead)
        ending = [(call.seconds, id_, call) for id_, call in zip(ids, calls, strict=True) if call.seconds]
        for seconds, call_id, call in sorted(ending):
            self.time = asked_time + seconds
            self.answer(call_id, call)
        return ids

    def ask(self, *calls: Call, lead: list[Json] | None = None) -> list[str]:
        uses: list[Json] = [
            {"type": "tool_use", "id": self._name("toolu"), "name": call.name, "input": call.input}
            for call in calls
        ]
        self._reply([*(lead or []), *uses], "tool_use")
        return [use["id"] for use in uses]

    def answer(self, call_id: str, call: Call) -> None:
        block = {
            "tool_use_id": call_id,
            "type": "tool_result",
            "content": call.result,
            "is_error": call.failed,
        }
        self._line("user", message={"role": "user", "content": [block]}, toolUseResult=call.details)

    def delegate(self, thought_seconds: float, title: str, work: Callable[["Transcript"], bool]) -> None:
        """`work` is the subagent's, and returns whether it has finished."""
        asked_time = self.time + thought_seconds
        child = Transcript(self.path.parents[2], self.cwd, asked_time + 0.1, self.chance)
        child.id, child._agent_id = self.id, f"a{self.chance.randbytes(8).hex()}"
        child.path = self.path.with_suffix("") / "subagents" / f"agent-{child._agent_id}.jsonl"
        prompt = f"{title}. {lines(self.chance, PROSE, 3)}"
        child.prompt(prompt)
        call = Call(
            "Agent", {"description": title, "prompt": prompt, "subagent_type": "general-purpose"}, None
        )
        if work(child):
            call.result = child.finish(4.9)
            call.seconds = child.time - asked_time
            call.details = {"status": "completed", "agentId": child._agent_id, "content": call.result}
        (call_id,) = self.step(thought_seconds, call)
        child.save()
        meta = {"agentType": "general-purpose", "description": title, "toolUseId": call_id}
        child.path.with_suffix(".meta.json").write_bytes(msgspec.json.encode(meta))
        self.children.append(child)

    def finish(self, seconds: float) -> list[Json]:
        """The run's last reply. Returns its content."""
        self.time += seconds
        content = [{"type": "text", "text": lines(self.chance, PROSE, about(self.chance, 4, 25))}]
        self._reply(content, "end_turn")
        if self._agent_id is None:
            self._line(
                "system", subtype="turn_duration", durationMs=int((self.time - self._prompt_time) * 1000)
            )
        return content

    def flush(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write(b"".join(self._unwritten))
        self._unwritten.clear()

    def save(self) -> None:
        """Flushes, and dates the file by the session's clock."""
        self.flush()
        os.utime(self.path, (self.time, self.time))

    def _reply(self, blocks: list[Json], stop_reason: str) -> None:
        fresh = self.chance.randrange(100, 2500)
        self._context_tokens = self._context_tokens + fresh if self._context_tokens < 160_000 else 20_000
        usage = {
            "input_tokens": 4,
            "cache_creation_input_tokens": fresh,
            "cache_read_input_tokens": self._context_tokens,
            "output_tokens": self.chance.randrange(40, 900),
            "service_tier": "standard",
        }
        shared = {"model": MODEL, "id": self._name("msg"), "type": "message", "role": "assistant"}
        request_id = self._name("req")
        for block in blocks:
            stop = {"stop_sequence": None, "stop_reason": stop_reason if block is blocks[-1] else None}
            message = {**shared, "content": [block], **stop, "usage": usage}
            self._line("assistant", requestId=request_id, message=message)

    def _line(self, kind: str, **fields: Any) -> None:
        parent, self._last_uuid = self._last_uuid, self._uuid()
        chain = {"parentUuid": parent, "isSidechain": self._agent_id is not None, "userType": "external"}
        where = {"cwd": self.cwd, "sessionId": self.id, "version": "2.1.200", "gitBranch": "main"}
        own = {"uuid": self._last_uuid, "timestamp": self._stamp()}
        agent = {"agentId": self._agent_id} if self._agent_id else {}
        self._add({**chain, **where, "type": kind, **fields, **own, **agent})

    def _add(self, record: Json) -> None:
        self._unwritten.append(msgspec.json.encode(record) + b"\n")
        self.size += len(self._unwritten[-1])

    def _stamp(self) -> str:
        return iso_time(round(self.time * 1000))

    def _uuid(self) -> str:
        return str(uuid.UUID(int=self.chance.getrandbits(128), version=4))

    def _name(self, prefix: str) -> str:
        return f"{prefix}_01{self.chance.randbytes(11).hex()}"
