"""Recorded OpenCode homes, and writers that go on in them the way OpenCode does."""

import json
import lzma
import sqlite3
import tarfile
from itertools import count
from pathlib import Path

from tests.support.pipeline import Pipeline

FIXTURES = Path(__file__).parents[2] / "fixtures/opencode"
T0 = 1_798_200_000_000  # a little after all recordings
TABLES = ("part", "message", "session", "session_message", "session_v2", "event", "event_sequence")


def unpack(name, folder):
    with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            path = folder / member.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
    return folder


def recorded_writes(version):
    """Each commit that was seen while the real agent ran, as `(table, key, row or None)` triples."""
    lines = lzma.decompress((FIXTURES / f"{version}-writes.jsonl.xz").read_bytes()).splitlines()
    return map(json.loads, lines)


def runs_of(sessions):
    return [run for session in sessions for run in session["runs"]]


def calls_in(sessions):
    calls = [call for run in runs_of(sessions) for call in run["tool_calls"]]
    by_id = {call["native_id"]: call for call in calls}
    assert len(by_id) == len(calls), "a call is shown twice"
    return by_id


def texts_of(pipeline, session):
    return [(row.role, row.text) for row in pipeline.messages(session["id"]) if row.call_id is None]


def watching(folder, home):
    return Pipeline.of(folder / "data", "opencode", home, now=T0)


def tool(call_id, status="running", *, name="bash", start=None, end=None, input=None, **state):
    """A part of 1.x. Times count from `T0`."""
    time = {key: T0 + ts for key, ts in {"start": start, "end": end}.items() if ts is not None}
    state = {"status": status, "input": input or {"command": "make"}, "time": time, **state}
    return {"type": "tool", "callID": call_id, "tool": name, "state": state}


class Writer:
    """Writes the records of 1.x through a subclass's `session`, `message` and `part`.

    Times count from `T0`, and a message is named by its time: writing it again overwrites it.
    """

    def prompt(self, session, at, text, **part):
        self.session(session, at=at)
        self.message(session, at, {"role": "user", "time": {"created": T0 + at}})
        self.part(session, at, 0, {"type": "text", "text": text, **part})

    def step(self, session, at, *parts, end=None, **fields):
        time = {"created": T0 + at} | ({"completed": T0 + end} if end else {})
        for_now = {"role": "assistant", "time": {"created": T0 + at}}
        self.message(session, at, for_now)
        for number, part in enumerate(parts):
            self.part(session, at, number, part)
        self.message(session, at, {**for_now, "time": time, **fields})

    def turn(self, session, at, text):
        """A whole run, with one call that is named after its prompt."""
        self.prompt(session, at, text)
        call = tool(text, "completed", start=at + 2, end=at + 3, output="done")
        self.step(session, at + 1, call, end=at + 4, finish="tool-calls")
        self.step(session, at + 5, {"type": "text", "text": f"Did {text}."}, end=at + 6, finish="stop")


def message_id(session, at):
    return f"msg_{session}_{10**13 - at}"  # against the order of time, as after the ids wrapped


class DatabaseWriter(Writer):
    """On the emptied database of a recording. It never waits for a lock."""

    def __init__(self, home, version, *, empty=True):
        self.home = unpack(version, home)
        self.db = sqlite3.connect(home / "opencode.db", isolation_level=None, timeout=0)
        self.db.executescript("PRAGMA journal_mode = wal; PRAGMA synchronous = off")
        self.tables = {name for (name,) in self.db.execute("SELECT name FROM sqlite_master")}
        self.session_table = "session_v2" if "session_v2" in self.tables else "session"
        self._stamps = count(T0)
        for table in self.tables.intersection(TABLES) if empty else ():
            self.db.execute(f"DELETE FROM {table}")

    def close(self):
        self.db.close()

    def put(self, table, row):
        """An upsert, like OpenCode's, so a row keeps its rowid."""
        columns, values = ", ".join(row), ", ".join(f":{name}" for name in row)
        keys = self.db.execute("SELECT name FROM pragma_table_info(?) WHERE pk", [table])
        update = f"({', '.join(name for (name,) in keys)}) DO UPDATE SET ({columns}) = ({values})"
        self.db.execute(f"INSERT INTO {table} ({columns}) VALUES ({values}) ON CONFLICT {update}", row)

    def apply(self, commit):
        self.db.execute("BEGIN")
        for table, key, row in commit:
            if row:
                self.put(table, row)
            else:
                column = "aggregate_id" if table == "event_sequence" else "id"
                self.db.execute(f"DELETE FROM {table} WHERE {column} = ?", (key,))
        self.db.execute("COMMIT")

    def count(self, session):
        if "event_sequence" in self.tables:
            self.put("event_sequence", {"aggregate_id": session, "seq": next(self._stamps)})

    def session(self, session, *, at=0, parent=None, title=None, revert=None):
        table = self.session_table
        if not self.db.execute(f"SELECT 1 FROM {table} WHERE id = ?", (session,)).fetchone():
            row = {"id": session, "project_id": "p", "slug": "s", "directory": "/shop", "version": "1.19.5"}
            times = {"time_created": T0 + at, "time_updated": T0 + at}
            self.put(table, {**row, **times, "parent_id": parent, "title": title or "Shop"})
        revert = revert and json.dumps({"messageID": message_id(session, revert)})
        query = f"UPDATE {table} SET time_updated = ?, revert = ? WHERE id = ?"
        self.db.execute(query, (T0 + at, revert, session))
        self.count(session)

    def record(self, table, session, at, data, **columns):
        times = {"time_created": T0 + at, "time_updated": next(self._stamps)}
        data = data if isinstance(data, str) else json.dumps(data)
        self.put(table, {"session_id": session, **times, "data": data, **columns})
        self.count(session)

    def message(self, session, at, data):
        self.record("message", session, at, data, id=message_id(session, at))

    def part(self, session, at, number, data):
        owner = message_id(session, at)
        self.record("part", session, at + 1, data, id=f"prt_{owner}_{number}", message_id=owner)

    def message_v2(self, session, at, kind, *, end=None, seq=None, **data):
        data["time"] = {"created": T0 + at} | ({"completed": T0 + end} if end else {})
        seq = seq or at
        self.record("session_message", session, at, data, id=message_id(session, seq), type=kind, seq=seq)

    def remove(self, session, *times):
        for at in times:
            self.db.execute("DELETE FROM message WHERE id = ?", (message_id(session, at),))
        self.count(session)


class TreeWriter(Writer):
    def __init__(self, home):
        self.home = home
        self._sessions = {}

    def close(self):
        pass

    def put(self, path, data):
        file = self.home / "storage" / f"{path}.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(data if isinstance(data, str) else json.dumps(data))

    def session(self, session, *, at=0, parent=None, title=None, revert=None):
        new = {"id": session, "parentID": parent, "title": title or "Shop", "time": {"created": T0 + at}}
        record = self._sessions.setdefault(session, new)
        record["time"]["updated"] = T0 + at
        record["revert"] = revert and {"messageID": message_id(session, revert)}
        self.put(f"session/p/{session}", record)

    def message(self, session, at, data):
        self.put(f"message/{session}/{message_id(session, at)}", data)

    def part(self, session, at, number, data):
        self.put(f"part/{message_id(session, at)}/prt_{number}", data)

    def remove(self, session, *times):
        for at in times:
            (self.home / f"storage/message/{session}/{message_id(session, at)}.json").unlink()
