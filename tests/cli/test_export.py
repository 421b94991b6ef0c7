import gzip
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from runfall.cli import main
from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from tests.support.pipeline import Pipeline
from tests.support.server import Server, runfall_command, scratch_environment


def runfall(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments])


def titles(result):
    return [session["title"] for session in json.loads(result.stdout)["sessions"]]


@pytest.fixture
def home(tmp_path):
    return tmp_path / "agent"


@pytest.fixture
def session(home):
    writer = ClaudeCodeWriter(home, cwd="/shop", title="Build")
    writer.prompt("Build it")
    writer.result(writer.call(Shell("make")), "built")
    writer.delegate("Review", "Look it over").finish("Fine.")
    writer.finish("Done.")
    ClaudeCodeWriter(home, cwd="/docs", title="Other").prompt("Something else")
    return writer


def test_named_sources_are_exported_in_full_and_leave_no_state(session, home, scratch_home):
    result = runfall("export", "--claude-code", home, "--session", session.native_id)
    assert sorted(titles(result)) == ["Build", "Review"]
    (build,) = (each for each in json.loads(result.stdout)["sessions"] if each["title"] == "Build")
    call = build["runs"][0]["tool_calls"][0]
    assert (call["input"]["command"], call["result"]) == ("make", "built")
    assert list(scratch_home.iterdir()) == []


def test_with_no_source_the_store_is_exported_even_while_in_use(session, home, tmp_path):
    with Pipeline.of(tmp_path / "data", "claude-code", home) as pipeline:
        pipeline.drain()
        result = runfall("export", "--data-dir", tmp_path / "data", "-o", tmp_path / "out.json")
        assert result.exit_code == 0
        assert json.loads((tmp_path / "out.json").read_text())["sessions"] == pipeline.export(revs=True)


def test_a_skipped_line_is_reported_once_beside_the_export(session, home):
    with session.path.open("a") as transcript:
        transcript.write("not JSON\n")
    result = runfall("export", "--claude-code", home)
    (warning,) = result.stderr.splitlines()
    assert (len(titles(result)), session.path.name in warning) == (3, True)


def test_a_reader_that_has_gone_ends_the_export_quietly(session, home, scratch_home):
    reading, writing = os.pipe()
    os.close(reading)
    command, environment = runfall_command("export", "--claude-code", home), scratch_environment(scratch_home)
    with os.fdopen(writing, "wb") as pipe:
        ended = subprocess.run(command, env=environment, stdout=pipe, stderr=subprocess.PIPE)
    assert (ended.returncode, ended.stderr) == (1, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device stands in for a full disk")
def test_a_full_disk_is_named_as_the_cause(session, home):
    result = runfall("export", "--claude-code", home, "-o", "/dev/full")
    assert result.stderr == "Error: Cannot write the export: No space left on device.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export"], "There is no store"),
        (["export", "--claude-code", "no-such-folder"], "No source could be read"),
        (["forget", "abc"], "There is no store"),
    ],
)
def test_nothing_to_read_is_an_error_not_an_empty_list(arguments, message):
    result = runfall(*arguments)
    assert (result.exit_code, message in result.stderr, result.stdout) == (1, True, "")


def test_forget_works_on_a_store_at_rest(session, home, tmp_path):
    with Pipeline.of(tmp_path / "data", "claude-code", home) as pipeline:
        pipeline.drain()
    assert runfall("forget", "nobody", "--data-dir", tmp_path / "data").exit_code == 1
    assert runfall("forget", session.native_id, "--data-dir", tmp_path / "data").exit_code == 0
    assert titles(runfall("export", "--data-dir", tmp_path / "data")) == ["Other"]


def test_forget_works_beside_a_running_server(session, home, tmp_path):
    with Server(tmp_path, "--claude-code", home) as server:
        server.wait_indexed()
        assert runfall("forget", session.native_id, "--data-dir", server.data_dir).exit_code == 0
        assert [each["title"] for each in server.get("/api/sessions")["sessions"]] == ["Other"]


@pytest.mark.parametrize("format_name", ["json", "perfetto"])
def test_controls_and_direction_marks_are_escaped(home, format_name):
    command = "echo é\x9b31m\u202e\u2066\x7f"
    writer = ClaudeCodeWriter(home, cwd="/shop", title=command)
    writer.prompt(command)
    writer.result(writer.call(Shell(command)), command)
    printed = runfall("export", "--claude-code", home, "--format", format_name).stdout
    assert printed.replace("\n", "").isprintable()
    assert command in json.dumps(json.loads(printed), ensure_ascii=False)


def test_a_gzipped_transcript_is_read(session, home, tmp_path):
    saved = tmp_path / "saved.jsonl.gz"
    saved.write_bytes(gzip.compress(next(home.rglob(f"{session.native_id}.jsonl")).read_bytes()))
    assert titles(runfall("export", "--claude-code", saved)) == ["Build"]


@pytest.mark.parametrize(
    ("form", "save"),
    [
        ("UTF-16", lambda records: "\r\n".join(map(json.dumps, records)).encode("utf-16")),
        ("gzip", lambda records: gzip.compress("\n".join(map(json.dumps, records)).encode())),
        ("indented", lambda records: "\n".join(json.dumps(each, indent=2) for each in records).encode()),
        ("array", lambda records: json.dumps(records).encode()),
        ("array", lambda records: json.dumps(records, indent=2).encode()),
    ],
)
def test_a_transcript_saved_in_another_form_fails_and_names_it(session, home, tmp_path, form, save):
    lines = next(home.rglob(f"{session.native_id}.jsonl")).read_text("utf-8").splitlines()
    saved = tmp_path / "saved.jsonl"
    saved.write_bytes(save([json.loads(line) for line in lines]))
    result = runfall("export", "--claude-code", saved)
    cause, _ = result.stderr.splitlines()
    assert result.exit_code == 1
    assert re.search(f"The file is .*{form}", cause)


def test_an_export_with_no_session_says_so(tmp_path):
    records = [{"type": "session", "version": 3, "id": "a", "cwd": "/shop"}, {"type": "novel", "id": "b"}]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    result = runfall("export", "--pi", tmp_path / "a.jsonl")
    assert (result.exit_code, titles(result)) == (0, [])
    assert "No session was found" in result.stderr


def test_a_web_page_holds_the_run_that_is_named_by_number_or_id(session, home):
    session.prompt("Then TOKEN=abc123")
    page = ("export", "--claude-code", home, "--format", "html")
    by_number = runfall(*page, "--session", session.native_id, "--run", 2)
    assert "Then TOKEN=[masked]" in by_number.stdout
    assert "Look it over" not in by_number.stdout
    assert "Masked 1 key." in by_number.stderr
    run_id = re.search(r'"run_id":"(\w+)"', by_number.stdout)[1]
    assert "Then TOKEN=abc123" in runfall(*page, "--run", run_id, "--no-mask").stdout


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--format", "html"], "Name it with --session or --run"),
        (["--format", "html", "--run", "7"], "No run goes by '7'"),
        (["--run", "7"], "--run needs --format html"),
    ],
)
def test_a_web_page_needs_one_session_or_run(session, home, arguments, advice):
    result = runfall("export", "--claude-code", home, *arguments)
    assert result.exit_code != 0
    assert advice in result.stderr
