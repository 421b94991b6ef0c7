"""Where OpenCode's data is found, and what is said when it cannot be read."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from runfall.agents.opencode import default_homes
from tests.agents.opencode.stores import calls_in, unpack, watching

DATA = Path("/home/dev/.local/share/opencode")


@pytest.mark.parametrize(
    ("environment", "homes"),
    [
        ({}, [DATA]),
        ({"XDG_DATA_HOME": "/data"}, [Path("/data/opencode")]),
        ({"OPENCODE_DB": "/team.db"}, [DATA, Path("/team.db")]),
        ({"OPENCODE_DB": "team.db"}, [DATA, DATA / "team.db"]),
        ({"OPENCODE_DB": "opencode-dev.db"}, [DATA]),
        ({"OPENCODE_DB": ":memory:"}, [DATA]),
    ],
)
def test_default_homes(environment, homes):
    assert default_homes(environment, Path("/home/dev")) == homes


@pytest.mark.parametrize(
    ("version", "pattern", "sessions", "format"),
    [
        ("2.2.5", "opencode.db", 2, "SQLite (2.x)"),
        ("1.1.34", "storage", 2, "JSON files (1.x)"),
        ("1.1.34", "storage/message", 2, "JSON files (1.x)"),
        ("1.1.34", "storage/session/*", 2, "JSON files (1.x)"),
        ("1.1.34", "storage/session/*/*m4X5.json", 1, "JSON files (1.x)"),
        ("0.1.174", "project", 1, "JSON files (0.x)"),
        ("0.1.174", "project/*", 1, "JSON files (0.x)"),
        ("0.1.174", "project/*/storage/session/message/*/*YcAFh6UVrrXCFa.json", 1, "JSON files (0.x)"),
    ],
)
def test_a_file_or_a_subfolder_is_a_source(tmp_path, version, pattern, sessions, format):
    (path,) = unpack(version, tmp_path / "home").glob(pattern)
    with watching(tmp_path, path) as pipeline:
        found = [session for session in pipeline.drain().export() if session["runs"]]
        assert (len(found), pipeline.status()[0].formats) == (sessions, [format])


def test_a_home_and_a_channel_database_are_read_when_they_appear(tmp_path, pipeline, look):
    assert (look(), pipeline.status()[0].state) == ([], "missing")
    home = tmp_path / "home"
    (home / "log").mkdir(parents=True)
    (home / "opencode.db").touch()
    assert (look(), pipeline.status()[0].state) == ([], "ok")
    unpack("1.19.5", home)
    shutil.move(unpack("2.2.5", tmp_path / "new") / "opencode.db", home / "opencode-nightly.db")
    assert len(look()) == 4
    assert sorted(path.name for path in home.iterdir()) == ["log", "opencode-nightly.db", "opencode.db"]


def test_late_0x_keeps_its_parts_apart_in_the_folder_of_its_project(tmp_path, look):
    shared = unpack("1.1.34", tmp_path / "shared") / "storage"
    for file in shared.glob("*/*/*.json"):
        record, kind = json.loads(file.read_text()), file.parts[-3]
        folder = {"session": "info", "message": "message/{sessionID}", "part": "part/{sessionID}/{messageID}"}
        target = tmp_path / "home/project/shop/storage/session" / folder[kind].format(**record)
        target.mkdir(parents=True, exist_ok=True)
        file.rename(target / file.name)
    assert len(calls_in(look())) == 22


@pytest.mark.parametrize(
    ("change", "state", "named"),
    [
        ("CREATE TABLE session_v3 (id)", "warning", "session_v3"),
        ("ALTER TABLE session_message RENAME data TO payload", "error", "session_v2"),
        ("ALTER TABLE session_v2 RENAME TO conversation", "error", "conversation"),
    ],
)
def test_tables_of_an_unknown_shape_are_reported_with_the_path(
    tmp_path, pipeline, look, change, state, named
):
    path = unpack("2.2.5", tmp_path / "home") / "opencode.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute(change)
    look()
    (status,) = pipeline.status()
    assert status.state == state
    assert str(path) in status.detail
    assert named in status.detail


@pytest.mark.parametrize(
    ("file", "folder"), [("storage/talks.log", ""), ("storage/session/shop/talks.log", "storage/session")]
)
def test_a_folder_of_an_unknown_shape_is_reported_with_its_path(tmp_path, pipeline, look, file, folder):
    (tmp_path / "home" / file).parent.mkdir(parents=True)
    (tmp_path / "home" / file).touch()
    look()
    (status,) = pipeline.status()
    assert (status.state, status.problems[0].where) == ("error", str(tmp_path / "home" / folder))
    assert "talks.log" in status.detail


def test_a_damaged_database_does_not_hide_the_files_beside_it(tmp_path, pipeline, look):
    home = unpack("1.1.34", tmp_path / "home")
    (home / "opencode.db").write_bytes(b"not a database" * 99)
    assert len(look()) == 2
    (status,) = pipeline.status()
    assert (status.state, status.problems[0].where) == ("warning", str(home / "opencode.db"))
    unpack("1.2.27", home)
    assert (len(look()), pipeline.status()[0].state) == (4, "ok")
