"""A seeded OpenCode 1.x database of any size, and an agent that goes on working in it.

build(home / "opencode.db", size=2**30)
with closing(Agent(home / "opencode.db")) as agent:
    call_id = agent.commit_call()
"""

import json
import random
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

from runfall.clock import wall_clock

# The tables and indexes of OpenCode 1.19 that bear on reading sessions.
SCHEMA = """
PRAGMA journal_mode = wal;
CREATE TABLE session (
    id text PRIMARY KEY, parent_id text, directory text NOT NULL, title text NOT NULL, version text NOT NULL,
    revert text, time_created integer NOT NULL, time_updated integer NOT NULL);
CREATE TABLE message (
    id text PRIMARY KEY, session_id text NOT NULL,
    time_created integer NOT NULL, time_updated integer NOT NULL, data text NOT NULL);
CREATE TABLE part (
    id text PRIMARY KEY, message_id text NOT NULL, session_id text NOT NULL,
    time_created integer NOT NULL, time_updated integer NOT NULL, data text NOT NULL);
CREATE TABLE event_sequence (aggregate_id text PRIMARY KEY, seq integer NOT NULL);
CREATE INDEX session_parent_idx ON session (parent_id);
CREATE INDEX message_session_time_created_id_idx ON message (session_id, time_created, id);
CREATE INDEX part_message_id_id_idx ON part (message_id, id);
CREATE INDEX part_session_idx ON part (session_id);
"""
RUNS_PER_SESSION = 5
CALLS_PER_RUN = 7
SESSION_SPACING_MS = 600_000
MEAN_OUTPUT_BYTES = 6000  # stored twice, as OpenCode does; this makes about 2,000 sessions a gigabyte
TOKENS = {"total": 1050, "input": 600, "output": 40, "reasoning": 10, "cache": {"read": 400, "write": 0}}

Json = dict[str, Any]


def build(path: Path, size: int, seed: int = 0) -> int:
    """Writes at least `size` bytes of work that ended an hour ago. Returns the number of calls."""
    chance = random.Random(seed)
    words = [f"{chance.getrandbits(chance.randint(8, 40)):x}" for _ in range(5000)]
    prose = " ".join(chance.choices(words, k=200_000))
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(SCHEMA + "PRAGMA synchronous = off;")
        latest_ts, number = wall_clock() - 3_600_000, 0
        while path.stat().st_size < size:
            number += 1
            with db:
                session = _Session(db, f"ses_{number:08d}", latest_ts - number * SESSION_SPACING_MS)
                for _ in range(RUNS_PER_SESSION):
                    session.work(chance, prose)
    return number * RUNS_PER_SESSION * CALLS_PER_RUN


class Agent:
    """Holds the database open, with a new session whose run never ends."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path)
        self._db.execute("PRAGMA synchronous = normal")
        with self._db:
            self._session = _Session(self._db, f"ses_live{wall_clock()}", wall_clock())
            self._session.prompt("Keep going")

    def commit_call(self) -> str:
        """Ends the call before, if any, and begins one, in one commit. Returns its `native_id`."""
        with self._db:
            self._session.ts = max(wall_clock(), self._session.ts + 1)
            self._session.end_call("done")
            return self._session.begin_call("make test")

    def close(self) -> None:
        self._db.close()


class _Session:
    def __init__(self, db: sqlite3.Connection, session_id: str, ts: int) -> None:
        self.ts = ts
        self._db = db
        self._id = session_id
        self._numbers = count()
        self._running: tuple[str, Json, Json] | None = None
        row = (session_id, f"Session {session_id}", ts, ts)
        db.execute("INSERT INTO session VALUES (?, NULL, '/home/dev/shop', ?, '1.19.5', NULL, ?, ?)", row)

    def work(self, chance: random.Random, prose: str) -> None:
        def passage(length: int) -> str:
            start = chance.randrange(len(prose) // 2)
            return prose[start : start + length]

        self.prompt(passage(80))
        for _ in range(CALLS_PER_RUN):
            self.ts += chance.randint(500, 5000)
            self.begin_call(f"grep -r {passage(20)}")
            self.ts += chance.randint(10, 3000)
            self.end_call(passage(int(chance.expovariate(1 / MEAN_OUTPUT_BYTES))))
        self.ts += 1000
        answer = self._new_message(_finished(self._step(), "stop", self.ts))
        self._part(answer, 0, {"type": "text", "text": passage(600)})
        self.ts += 5000

    def prompt(self, text: str) -> None:
        message = self._new_message({"role": "user", "time": {"created": self.ts}})
        self._part(message, 0, {"type": "text", "text": text})
        self._db.execute("UPDATE session SET time_updated = ? WHERE id = ?", (self.ts, self._id))

    def begin_call(self, command: str) -> str:
        step = self._step()
        message = self._new_message(step)
        call_id = message.replace("msg", "call")
        state = {"status": "running", "input": {"command": command}, "time": {"start": self.ts}}
        part = {"type": "tool", "tool": "bash", "callID": call_id, "state": state}
        self._part(message, 0, {"type": "step-start"})
        self._part(message, 1, {"type": "reasoning", "text": "Looking.", "time": {"start": self.ts}})
        self._part(message, 2, part)
        self._running = message, step, part
        return call_id

    def end_call(self, output: str) -> None:
        if self._running is None:
            return
        message, step, part = self._running
        part["state"] |= {"status": "completed", "output": output, "metadata": {"output": output, "exit": 0}}
        part["state"]["time"]["end"] = self.ts
        self._part(message, 2, part)
        self._part(message, 3, {"type": "step-finish", "tokens": TOKENS})
        self._put("message", (message,), _finished(step, "tool-calls", self.ts))

    def _step(self) -> Json:
        return {"role": "assistant", "modelID": "model-1", "time": {"created": self.ts}}

    def _new_message(self, data: Json) -> str:
        message = f"msg_{self._id[4:]}_{next(self._numbers):06d}"
        self._put("message", (message,), data)
        return message

    def _part(self, message: str, number: int, data: Json) -> None:
        self._put("part", (f"prt_{message[4:]}_{number}", message), data)

    def _put(self, table: str, ids: tuple[str, ...], data: Json) -> None:
        row = (*ids, self._id, self.ts, self.ts, json.dumps(data))
        self._db.execute(
            f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})"
            " ON CONFLICT (id) DO UPDATE SET time_updated = excluded.time_updated, data = excluded.data",
            row,
        )
        self._db.execute(
            "INSERT INTO event_sequence VALUES (?, 0) ON CONFLICT (aggregate_id) DO UPDATE SET seq = seq + 1",
            (self._id,),
        )


def _finished(step: Json, finish: str, ts: int) -> Json:
    return step | {
        "finish": finish,
        "tokens": TOKENS,
        "cost": 0.002,
        "time": step["time"] | {"completed": ts},
    }
