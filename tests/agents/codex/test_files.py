"""Rollouts as they are written, moved, compressed, migrated and copied."""

import json
import random
import shutil
import sys

import pytest

from runfall.agents.codex import AGENT
from runfall.testing import check_chunking, check_mangled, mangled_lines, seeds
from tests.agents.codex.rollouts import FIXTURES, Rollout, calls_of
from tests.support.pipeline import Pipeline, export_of
from tests.support.server import wait_for

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

NOW = 1_800_000_000_000
LEGACY = ["0.50.0", "0.98.0", "0.130.0", "extras/0.130.0"]
(CODE_MODE,) = FIXTURES.glob("0.177.3/**/*04-37-18*")


def copy_home(home, *names):
    for name in names:
        shutil.copytree(FIXTURES / name, home, dirs_exist_ok=True)
    return home


def everything(pipeline):
    sessions = pipeline.drain().export()
    messages = (message for session in sessions for message in pipeline.messages(session["id"]))
    return sessions, [(each.id, each.run_id, each.role, each.text) for each in messages]


def read_afresh(folder, home):
    with Pipeline.of(folder / "afresh", "codex", home, now=NOW) as pipeline:
        return everything(pipeline)


@pytest.mark.parametrize("name", ["0.177.3", "0.130.0", "extras/0.177.3", "extras/0.130.0"])
def test_any_chunking_in_any_order_of_files_and_with_restarts_reads_the_same(name):
    for seed in seeds(quick=2):
        check_chunking(AGENT, FIXTURES / name, seed, now=NOW)


@pytest.mark.parametrize("seed", seeds(quick=2))
def test_mangled_rollouts_give_sound_rows(seed):
    check_mangled(AGENT, FIXTURES / ("0.177.3", "0.130.0")[seed % 2], seed, now=NOW)


@pytest.mark.parametrize("name", ["0.50.0", "0.98.0", "0.130.0", "0.177.3"])
def test_each_thought_and_reply_is_shown_once(tmp_path, name):
    _, messages = read_afresh(tmp_path, FIXTURES / name)
    said = [(role, text) for _, _, role, text in messages]
    start = said.index(("user", "Set up the notes file"))
    first_run = [role for role, _ in said[start + 1 : said.index(("assistant", "Ready.")) + 1]]
    steps = first_run.count("tool_call")
    assert first_run == ["thinking", "tool_call", "tool_result"] * steps + ["thinking", "assistant"]
    assert said.count(("assistant", "Ready.")) == 1


def test_a_migration_changes_nothing_that_was_read(tmp_path):
    home = copy_home(tmp_path / "home", *LEGACY)
    with Pipeline.of(tmp_path / "data", "codex", home, now=NOW) as pipeline:
        before = everything(pipeline)
        copy_home(home, "migrated")
        assert everything(pipeline) == before


def test_migrated_files_hold_the_same_calls_but_for_the_undone_one(tmp_path):
    legacy = calls_of(export_of("codex", copy_home(tmp_path, *LEGACY), now=NOW))
    migrated = calls_of(export_of("codex", FIXTURES / "migrated", now=NOW))
    del legacy["call_x05"]
    assert migrated == legacy


def test_archiving_and_compressing_change_nothing(tmp_path):
    home = copy_home(tmp_path / "home", "0.177.3")
    with Pipeline.of(tmp_path / "data", "codex", home, now=NOW) as pipeline:
        before = everything(pipeline)
        (home / "archived_sessions").mkdir()
        for path in list(home.rglob("*.jsonl")):
            (home / "archived_sessions" / f"{path.name}.zst").write_bytes(zstd.compress(path.read_bytes()))
            path.unlink()
        assert everything(pipeline) == before == read_afresh(tmp_path, home)


def test_a_file_that_its_writer_keeps_open_is_followed(tmp_path):
    lines = CODE_MODE.read_bytes().splitlines(keepends=True)
    (tmp_path / "home").mkdir()
    with (
        (tmp_path / "home" / CODE_MODE.name).open("wb", buffering=0) as file,
        Pipeline.of(tmp_path / "data", "codex", tmp_path / "home") as pipeline,
    ):
        pipeline.ingester.start()
        file.write(b"".join(lines[:16]))
        assert wait_for(lambda: calls_of(pipeline.export()))["call_m23"]["status"] == "open"
        file.write(b"".join(lines[16:19]))
        wait_for(lambda: calls_of(pipeline.export())["call_m23"]["status"] == "ok")


def test_a_renamed_file_is_a_source(tmp_path):
    copy = shutil.copy(CODE_MODE, tmp_path / "bug report.txt")
    assert export_of("codex", copy, now=NOW) == export_of("codex", CODE_MODE, now=NOW) != []


def test_a_file_that_lost_its_header_goes_by_its_name(tmp_path):
    (tmp_path / CODE_MODE.name).write_bytes(CODE_MODE.read_bytes()[100:])
    assert calls_of(export_of("codex", tmp_path)) == calls_of(export_of("codex", CODE_MODE))


def test_other_files_and_new_kinds_of_line_are_no_problem(tmp_path):
    home = Rollout(tmp_path / "home").line("novelty", [1]).event("novelty").prompt("Go").home
    for name in ("history.jsonl", "worktrees/shop/data.jsonl"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text('{"text": "hello"}\n')
    with Pipeline.of(tmp_path / "data", "codex", home) as pipeline:
        (status,) = pipeline.drain().status()
        assert (status.state, status.skipped, len(pipeline.export())) == ("ok", 0, 1)


@pytest.mark.parametrize(
    "line", ['{"record_type": "state"}', '{"timestamp": "2026-01-01T00:00:00Z", "type": "x"}']
)
def test_a_file_of_unknown_shape_is_reported_with_its_path(tmp_path, line):
    path = tmp_path / CODE_MODE.name
    path.write_text(line + "\n")
    with Pipeline.of(tmp_path / "data", "codex", tmp_path) as pipeline:
        (status,) = pipeline.drain().status()
    assert (status.state, [problem.where for problem in status.problems]) == ("warning", [f"{path}:1"])
    assert "does not understand" in status.detail


def test_the_status_names_the_formats_also_after_a_restart(tmp_path):
    with Pipeline.of(tmp_path, "codex", FIXTURES / "extras/0.177.3") as pipeline:
        (status,) = pipeline.drain().restart().drain().status()
    assert status.formats == ["legacy rollout", "paginated rollout"]


def test_codex_home_moves_the_default_home(tmp_path):
    assert AGENT.default_homes({}, tmp_path) == [tmp_path / ".codex"]
    assert AGENT.default_homes({"CODEX_HOME": str(tmp_path)}, tmp_path / "other") == [tmp_path]


@pytest.mark.parametrize("seed", seeds(quick=12))
def test_mangled_rollouts_never_keep_a_sound_one_from_being_read(tmp_path, seed):
    sound = Rollout(tmp_path / "home").prompt("Go").call("sound").output("sound", "fine").finish()
    for path in random.Random(seed).sample(sorted(FIXTURES.rglob("*.jsonl")), 3):
        (sound.home / path.name).write_bytes(mangled_lines(path.read_bytes(), seed))
    with Pipeline.of(tmp_path / "data", "codex", sound.home) as pipeline:
        assert calls_of(pipeline.drain().export())["sound"]["result"] == "fine"
        assert all(problem.where.rpartition(":")[2].isdigit() for problem in pipeline.status()[0].problems)


@pytest.mark.parametrize("spell", [float, str])
def test_whole_numbers_that_were_saved_again_in_another_spelling_read_the_same(tmp_path, spell):
    records = (json.loads(line, parse_int=spell) for line in CODE_MODE.read_bytes().splitlines())
    copy = tmp_path / CODE_MODE.name
    copy.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    assert export_of("codex", copy, now=NOW) == export_of("codex", CODE_MODE, now=NOW)
