"""Writes an agent's database the way OpenClaw does."""

import json
import sqlite3

from tests.agents.openclaw.entries import SESSION, T0, iso

SCHEMA = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
CREATE TABLE transcript_events (
    session_id, seq, event_json, event_zstd, created_at, PRIMARY KEY (session_id, seq)
);
CREATE TABLE trajectory_runtime_events (session_id, seq, event_json, PRIMARY KEY (session_id, seq));
CREATE TABLE transcript_rewrite_watermarks (session_id PRIMARY KEY, generation);
CREATE TABLE session_windows (session_id PRIMARY KEY, session_key, spawned_by, created_at);
CREATE TABLE session_transcript_archives (session_id, session_key);
CREATE TABLE auth_profile_store (store_json);
"""


class DatabaseWriter:
    """An agent's database, which stays open as it does while a gateway runs."""

    def __init__(self, home):
        self.home, self.path = home, home / "agents/main/agent/openclaw-agent.sqlite"
        self.path.parent.mkdir(parents=True)
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.db.executescript(SCHEMA)

    def append(self, *entries, session=SESSION):
        for entry in entries:
            packed = isinstance(entry, bytes)
            row = [None if packed else json.dumps(entry), entry if packed else None, T0]
            self._insert("transcript_events", session, row)

    def step(self, at, kind, **data):
        self._insert(
            "trajectory_runtime_events", SESSION, [json.dumps({"type": kind, "ts": iso(at), "data": data})]
        )

    def close(self):
        self.db.close()

    def _insert(self, table, session, row):
        (seq,) = self.db.execute(f"SELECT count(*) FROM {table} WHERE session_id = ?", [session]).fetchone()
        self.db.execute(f"INSERT INTO {table} VALUES (?, ?{', ?' * len(row)})", [session, seq, *row])
