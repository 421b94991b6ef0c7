"""What a real OpenClaw gateway sent and stored. A test checks `history` against its recorded answers."""

import io
import json
import sqlite3
import tarfile
from contextlib import closing
from datetime import datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from runfall.agents.openclaw.tables import Tables

FIXTURES = Path(__file__).parents[1] / "fixtures/openclaw"
RELEASES = ("2026.2.17", "2026.7.35", "2026.9.6", "2026.9.6-channel")
LIST_PAGE = 2  # a real page has 100 rows


@cache
def files_of(name):
    with tarfile.open(fileobj=io.BytesIO((FIXTURES / f"{name}.tar.xz").read_bytes())) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}


def unpack(name, folder):
    """Writes a recording's storage into `folder`, which becomes an OpenClaw home."""
    for path, data in files_of(name).items():
        if path.startswith("state/"):
            target = folder / path.removeprefix("state/")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
    return folder


def truth_of(name):
    return json.loads(files_of(name)["truth.json"])


def written_ts(entry):
    return round(datetime.fromisoformat(entry["timestamp"]).timestamp() * 1000)


@cache
def stored_entries(release):
    """Each session's entries as JSON, by its id."""
    stored = {}
    for path, data in files_of(release).items():
        if ".jsonl" in path and "/sessions/" in path and "trajectory" not in path:
            stored[Path(path).name.partition(".")[0]] = data.splitlines()
        elif path.endswith(".sqlite"):
            tables = Tables({"transcript_events": {"event_zstd"}}, frozenset())
            with TemporaryDirectory() as scratch:
                (copy := Path(scratch, "copy")).write_bytes(data)
                with closing(sqlite3.connect(copy)) as db:
                    for session in truth_of(release)["sessions"]:
                        stored[session["id"]] = [row for _, row in tables.entries(db, session["id"], -1)]
    return stored


class Recording:
    def __init__(self, release):
        self.is_february, self.is_july = release.startswith("2026.2."), release.startswith("2026.7.")
        self.log = [json.loads(line) for line in files_of(release)["frames.jsonl"].splitlines()]
        self.row_changes = {}  # fields that a test overrides in every row of the session list
        self.archived = set()  # keys that are listed only on request
        self.end_ts = self.log[-1]["t_ms"]
        self.keys = {session["id"]: session["key"] for session in truth_of(release)["sessions"]}
        self.entries = {id: [json.loads(row) for row in rows] for id, rows in stored_entries(release).items()}

    def answers(self, field):
        """The time and the payload of each recorded answer that has `field`."""
        answers = ((line["t_ms"], line["frame"]) for line in self.log if line["frame"].get("type") == "res")
        return [(ts, frame["payload"]) for ts, frame in answers if field in frame.get("payload", ())]

    def hello(self):
        return self.answers("features")[0][1]

    def events(self):
        frames = ((line["t_ms"], line["frame"]) for line in self.log)
        return [(ts, frame) for ts, frame in frames if frame.get("event") not in (None, "connect.challenge")]

    def session_list(self, now, params):
        rows = [self._row(key, now) for key in dict.fromkeys(self.keys.values()) if self._session(key, now)]
        if (archived := params.get("archived", False)) != "all":
            rows = [row for row in rows if (row["key"] in self.archived) == archived]
        if self.is_february:
            return {"sessions": rows}
        end = params.get("offset", 0) + LIST_PAGE
        more = end < len(rows)
        return {"sessions": rows[end - LIST_PAGE : end], "hasMore": more, "nextOffset": end if more else None}

    def history(self, now, params):
        key = params["sessionKey"]
        session, shown = self._session(key, now), []
        for entry in self._entries(session, now):
            if entry["type"] == "reset":
                shown = []
            elif entry["type"] == "message":
                shown.append(self._shown(entry))
        end = max(len(shown) - params.get("offset", 0), 0)
        start = max(end - params["limit"], 0)
        answer = {"sessionId": session, "messages": [row for rows in shown[start:end] for row in rows]}
        if not self.is_february:
            answer["sessionInfo"] = self._row(key, now)
        if not (self.is_february or self.is_july):
            answer |= {"hasMore": start > 0, "nextOffset": len(shown) - start}
        return answer

    def _session(self, key, now):
        created = [(written_ts(rows[0]), id) for id, rows in self.entries.items() if self.keys[id] == key]
        return max([each for each in created if each[0] <= now], default=(0, None))[1]

    def _entries(self, session, now):
        return [entry for entry in self.entries.get(session, ()) if written_ts(entry) <= now]

    def _row(self, key, now):
        session = self._session(key, now)
        entries = self._entries(session, now)
        row = {"key": key, "sessionId": session, "updatedAt": max(map(written_ts, entries), default=None)}
        changes = [
            frame["payload"]
            for ts, frame in self.events()
            if frame["event"] == "sessions.changed" and ts <= now
        ]
        for change in changes:
            if change.get("sessionKey") == key:
                row |= {name: change.get(name) for name in ("label", "spawnedBy", "status", "hasActiveRun")}
        return row | self.row_changes

    def _shown(self, entry):
        """The messages that `chat.history` returns for one stored entry."""
        message = {name: value for name, value in entry["message"].items() if name != "details"}
        if self.is_february:
            return [{name: value for name, value in message.items() if name != "usage"}]
        meta = {
            **message.get("__openclaw", {}),
            "id": entry["id"],
            "recordTimestampMs": written_ts(entry),
        }
        message["__openclaw"] = meta
        blocks = message["content"] if message["role"] == "assistant" else []
        texts, calls = ([block for block in blocks if block["type"] == kind] for kind in ("text", "toolCall"))
        if not (texts and calls):
            return [message]
        if self.is_july:
            return [message | {"content": texts}]
        text_message = {
            "role": "assistant",
            "content": texts,
            "timestamp": message["timestamp"],
            "__openclaw": meta,
        }
        return [text_message, message | {"content": calls}]
