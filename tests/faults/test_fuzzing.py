"""Fuzzing for the readers that an agent's own tests leave out: tables, indexes and side files."""

import json
import sqlite3
from contextlib import closing

import pytest

from runfall.testing import mangled_lines, mangled_records, seeds
from tests.agents.claude_code import recordings as claude_code
from tests.support import gateway_recording as openclaw
from tests.support.pipeline import Pipeline, calls_of


def mangle_documents(paths, seed):
    assert paths
    for path in paths:
        records = mangled_records([json.loads(path.read_bytes())], seed, rate=1)
        path.write_text(json.dumps(records[0]))


def assert_survives(agent, home, data_dir):
    with Pipeline.of(data_dir, agent, home) as pipeline:
        sessions, (status,) = pipeline.drain().export(), pipeline.status()
    assert any(calls_of(session) for session in sessions)
    assert not status.detail.startswith("Cannot read"), status.problems


@pytest.mark.parametrize("seed", seeds(quick=2))
def test_mangled_rows_of_openclaw_cost_only_themselves(tmp_path, seed):
    home = openclaw.unpack("2026.9.6", tmp_path / "home")
    with closing(sqlite3.connect(next(home.rglob("openclaw-agent.sqlite")))) as db, db:
        for table in ("transcript_events", "trajectory_runtime_events"):
            found = db.execute(f"SELECT event_json, rowid FROM {table} WHERE event_json NOT NULL").fetchall()
            records = mangled_records([json.loads(text) for text, _ in found], seed, rate=1)
            changes = zip(map(json.dumps, records), (rowid for _, rowid in found), strict=False)
            db.executemany(f"UPDATE {table} SET event_json = ? WHERE rowid = ?", changes)
    assert_survives("openclaw", home, tmp_path / "data")


@pytest.mark.parametrize("seed", seeds(quick=2))
def test_a_mangled_index_and_trajectories_of_openclaw_cost_only_themselves(tmp_path, seed):
    home = openclaw.unpack("2026.7.35", tmp_path / "home")
    mangle_documents(list(home.rglob("sessions.json")), seed)
    for path in home.rglob("*.trajectory.jsonl"):
        path.write_bytes(mangled_lines(path.read_bytes().partition(b"\n")[0], seed, rate=1))
    assert_survives("openclaw", home, tmp_path / "data")


@pytest.mark.parametrize("seed", seeds(quick=2))
def test_mangled_side_files_of_claude_code_cost_only_themselves(tmp_path, seed):
    home = claude_code.write(tmp_path / "home", claude_code.transcripts_of("2.1.358"))
    writes = map(json.loads, claude_code.files_of("2.1.358")["writes.jsonl"].splitlines())
    claude_code.write(home, {row["path"]: row["content"].encode() for row in writes if row.get("content")})
    mangle_documents([*home.glob("sessions/*.json"), *home.rglob("*.meta.json")], seed)
    assert_survives("claude-code", home, tmp_path / "data")
