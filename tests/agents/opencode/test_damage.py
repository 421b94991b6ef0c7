"""One bad record costs only itself, and is counted."""

import json
import sqlite3
from contextlib import closing

import pytest

from runfall.agents.opencode import rows, tree
from runfall.testing import mangled_records, seeds
from tests.agents.opencode.stores import T0, calls_in, runs_of, tool, unpack


def test_bad_records_are_counted_across_a_restart_and_the_rest_is_read(agent, pipeline, look, monkeypatch):
    for module in (rows, tree):
        monkeypatch.setattr(module, "MAX_RECORD_BYTES", 5000)
    deep = json.loads("[" * 150 + "]" * 150)
    agent.prompt("ses_a", 0, "half an emoji: \ud83d")
    agent.message("ses_a", 5, {"role": "oracle", "time": {"created": T0 + 5}})
    huge = tool("huge", "completed", start=20, end=30, output="x" * 5000)
    agent.step("ses_a", 10, '{"type": "tool", "sta', huge, tool("deep", start=20, input={"a": deep}))
    agent.turn("ses_a", 100, "fine")
    sessions = look()

    assert list(calls_in(sessions)) == ["deep", "fine"]
    assert runs_of(sessions)[0]["user_prompt"] == "half an emoji: \ufffd"
    (status,) = pipeline.restart().drain().status()
    assert (status.state, status.skipped, len(status.problems)) == ("warning", 4, 3)
    assert "ses_a" in status.problems[0].where


def test_the_diffs_on_a_prompt_are_never_read(v1, pipeline, look):
    v1.turn("ses_a", 0, "Build")
    v1.message("ses_a", 0, '{"role":"user","summary":{"diffs":[' + "never parsed " * 10_000)
    assert runs_of(look())[0]["user_prompt"] == "Build"
    assert pipeline.status()[0].skipped == 0


def mangle_files(home, seed):
    files = sorted(home.rglob("*.json"))
    records = mangled_records([json.loads(file.read_text()) for file in files], seed)
    for file, record in zip(files, records, strict=False):
        file.write_text(json.dumps(record))


def mangle_rows(home, seed):
    with closing(sqlite3.connect(home / "opencode.db")) as db, db:
        query = "SELECT name FROM sqlite_master WHERE name IN ('message', 'part', 'session_message')"
        for (table,) in db.execute(query).fetchall():
            found = db.execute(f"SELECT data, rowid FROM {table}").fetchall()
            records = mangled_records([json.loads(data) for data, _ in found], seed, rate=1)
            changes = [
                (json.dumps(record), rowid) for record, (_, rowid) in zip(records, found, strict=False)
            ]
            db.executemany(f"UPDATE {table} SET data = ? WHERE rowid = ?", changes)


@pytest.mark.parametrize("seed", seeds(3))
@pytest.mark.parametrize("name", ["0.1.174", "1.1.34-extras", "1.19.5", "2.2.5-extras"])
def test_mangled_records_break_nothing(tmp_path, pipeline, look, name, seed):
    home = unpack(name, tmp_path / "home")
    (mangle_rows if (home / "opencode.db").exists() else mangle_files)(home, seed)
    assert look()
    causes = [problem.cause for problem in pipeline.status()[0].problems]
    assert [cause for cause in causes if not cause.startswith("A record has a shape")] == []
