import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner

from runfall.cli import main
from tests.agents.codex.rollouts import FIXTURES, Rollout
from tests.support.pipeline import Pipeline
from tests.support.server import Server, runfall_command, scratch_environment

HOME = FIXTURES / "0.130.0"


def doctor(*arguments):
    # With colour on, click strips no escapes, as on a terminal.
    return CliRunner().invoke(main, ["doctor", *map(str, arguments)], catch_exceptions=False, color=True)


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def data_dir(tmp_path):
    with Pipeline.of(tmp_path / "data", "codex", HOME) as pipeline:
        pipeline.drain()
    return tmp_path / "data"


def test_each_source_has_its_own_count_and_formats():
    result = doctor("--codex", HOME, "--codex", FIXTURES / "0.177.3")
    legacy, paginated, *_ = result.output.split("\n\n")
    assert result.exit_code == 0
    assert all(fact in legacy for fact in (str(HOME), "Sessions: 2", "Formats: legacy rollout"))
    assert all(fact in paginated for fact in ("Sessions: 4", "Formats: paginated rollout"))


def test_agents_that_are_not_used_are_no_fault_unless_none_is(scratch_home):
    nothing = doctor()
    assert (nothing.exit_code, files_in(scratch_home)) == (1, {})
    assert "No agent's data was found" in nothing.output

    shutil.copytree(HOME, scratch_home / ".codex")
    assert doctor().exit_code == 0


def test_a_named_source_that_is_missing_is_a_fault(tmp_path):
    result = doctor("--codex", HOME, "--codex", tmp_path / "typo")
    assert result.exit_code == 1
    assert "Fix: If the agent keeps its data elsewhere" in result.output


def test_what_was_skipped_is_named_with_its_line_cause_and_fix(tmp_path):
    rollout = Rollout(tmp_path).prompt("Go")
    with rollout.path.open("a") as file:
        file.write("not JSON\n" * 3)
    result = doctor("--codex", tmp_path)
    assert result.exit_code == 1
    facts = ("Sessions: 1", "Skipped: 3", f"{rollout.path}:5 (and 2 more)", "is damaged", "Fix: ")
    assert [fact for fact in facts if fact not in result.output] == []


def test_a_file_name_cannot_write_on_the_terminal(tmp_path):
    home = tmp_path / "\x1b]0;home\x07"
    home.mkdir()
    (home / "\x1b[2J\r\u202eevil.jsonl").write_text("?\n")
    output = doctor("--codex", home).output
    assert "evil.jsonl:1" in output
    assert [mark for mark in ("\x1b]", "\x1b[2J", "\x07", "\r", "\u202e") if mark in output] == []


@pytest.mark.parametrize("debug", ["1", ""])
def test_tracebacks_are_printed_on_request_and_cannot_write_on_the_terminal(tmp_path, debug):
    (tmp_path / "codex").mkdir()
    (tmp_path / "codex" / "\x1b[2Jevil.jsonl").write_text("{}\n")
    fail = "from runfall.tail.lines import LineReader; LineReader.read = lambda *_: 1 / 0"
    script = f"{fail}; from runfall.__main__ import main; main()"
    command = [sys.executable, "-c", script, "doctor", "--codex", tmp_path / "codex"]
    environment = scratch_environment(tmp_path / "home", RUNFALL_DEBUG=debug)
    log = subprocess.run(command, env=environment, capture_output=True, text=True, check=False).stderr
    assert ("Traceback" in log, "evil.jsonl" in log, "\x1b" in log) == (bool(debug), bool(debug), False)


def test_a_store_is_checked_and_left_as_it_was(data_dir):
    before = files_in(data_dir)
    result = doctor("--codex", FIXTURES / "0.50.0", "--data-dir", data_dir)
    assert (result.exit_code, files_in(data_dir)) == (0, before)
    assert "Sessions: 2\n         It is sound" in result.output


@pytest.mark.parametrize("offset", [0, 8192])
def test_a_damaged_store_is_reported_and_not_touched(data_dir, offset):
    with (data_dir / "runfall.db").open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 8192)
    before = files_in(data_dir)
    result = doctor("--codex", HOME, "--data-dir", data_dir)
    assert (result.exit_code, files_in(data_dir)) == (1, before)
    assert "It is damaged" in result.output


def test_a_store_from_a_newer_release_is_reported(data_dir):
    with closing(sqlite3.connect(data_dir / "runfall.db")) as db:
        db.execute("PRAGMA user_version = 999")
    result = doctor("--codex", HOME, "--data-dir", data_dir)
    assert result.exit_code == 1
    assert "Upgrade runfall" in result.output


def test_a_data_folder_that_cannot_be_made_is_reported(tmp_path):
    (tmp_path / "file").touch()
    result = doctor("--codex", HOME, "--data-dir", tmp_path / "file/data")
    assert result.exit_code == 1
    assert "is not a folder" in result.output


def test_it_works_beside_a_running_server(tmp_path):
    with Server(tmp_path, "--codex", HOME) as server:
        result = doctor("--codex", FIXTURES / "0.50.0", "--data-dir", server.wait_indexed().data_dir)
    assert result.exit_code == 0
    assert "Sessions: 2\n         It is sound" in result.output


def test_piped_output_is_utf8_whatever_the_code_page(tmp_path):
    home = shutil.copytree(HOME, tmp_path / "日本語")
    environment = scratch_environment(tmp_path / "home", PYTHONIOENCODING="cp1252")
    done = subprocess.run(runfall_command("doctor", "--codex", home), env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert str(home) in done.stdout.decode()
