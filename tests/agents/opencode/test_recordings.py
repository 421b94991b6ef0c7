"""What real releases wrote, through the whole pipeline."""

import json
import shutil
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from runfall.testing import check_restart, truth_faults
from tests.agents.opencode.stores import (
    FIXTURES,
    T0,
    DatabaseWriter,
    calls_in,
    recorded_writes,
    runs_of,
    texts_of,
    unpack,
    watching,
)
from tests.support.pipeline import export_of

VERSIONS = ["0.1.174", "1.1.34", "1.2.27", "1.15.13", "1.17.0", "1.19.5", "2.2.5"]
EXTRAS = ["1.1.34-extras", "1.19.5-extras", "2.2.5-extras"]


@cache
def exported(name):
    with TemporaryDirectory() as home:
        return export_of("opencode", unpack(name, Path(home)), now=T0)


def run_of(sessions, prompt):
    (run,) = [run for run in runs_of(sessions) if run["user_prompt"] == prompt]
    return run


def main_session(sessions):
    return max(sessions, key=lambda session: len(session["runs"]))


@pytest.mark.parametrize("version", VERSIONS)
def test_a_recording_matches_its_truth(version):
    truth = json.loads((FIXTURES / f"{version}.truth.json").read_text())
    assert truth_faults(truth, exported(version)) == []


@pytest.mark.parametrize("name", EXTRAS)
def test_a_restart_changes_nothing(tmp_path, name):
    check_restart("opencode", unpack(name, tmp_path), now=T0)


@pytest.mark.parametrize("version", VERSIONS)
def test_runs_end_as_they_really_did_and_a_compaction_is_none(version):
    runs = {run["user_prompt"]: run["status"] for run in runs_of(exported(version))}
    assert runs.pop("Start something slow") == "interrupted"
    assert runs.pop("Start something and crash") == "open"
    assert runs.pop("Ask again and get refused", "interrupted") == "interrupted"
    assert set(runs.values()) == {"ok"}
    assert "" not in runs


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_refusal_was_a_wait_for_the_person(version):
    assert run_of(exported(version), "Ask again and get refused")["time"]["waiting_ms"] > 1900


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_output_tokens_include_reasoning_once_in_every_version(version):
    (child,) = [session for session in exported(version) if session["parent_session_id"]]
    usage = child["usage"]
    assert (usage["input_tokens"], usage["output_tokens"], usage["cache_read_tokens"]) == (1800, 150, 1200)


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_subagents_answer_comes_without_its_wrapper(version):
    assert calls_in(exported(version))["call_m17"]["result"] == "There are three files."


@pytest.mark.parametrize(("version", "drifts"), [("1.15.13", True), ("1.17.0", True), ("1.19.5", False)])
def test_a_start_that_drifted_to_the_last_output_gives_way_to_the_records_age(version, drifts):
    call = calls_in(exported(version))["call_m01"]
    assert (call["end_ts"] - call["start_ts"] >= 3000, call["approximate"]) == (True, drifts)


@pytest.mark.parametrize("version", VERSIONS)
def test_calls_have_their_server_exit_code_and_bodies(version):
    calls = calls_in(exported(version))
    assert (calls["call_m13"]["mcp_server"], calls["call_m13"]["result"]) == ("demo", "value 42")
    assert (calls["call_m09"]["exit_code"], calls["call_m09"]["summary"]) == (3, "echo oops >&2; exit 3")
    assert "missing.txt" in calls["call_m08"]["result"]


@pytest.mark.parametrize("version", ["1.1.34", "1.2.27"])
def test_an_abort_that_erased_the_start_still_shows_how_long_the_call_ran(version):
    call = calls_in(exported(version))["call_m20"]
    assert call["approximate"]
    assert 1000 < call["end_ts"] - call["start_ts"] < 2000


@pytest.mark.parametrize("name", EXTRAS)
def test_a_fork_counts_nothing_twice_and_odd_calls_fail(name):
    sessions = exported(name)
    calls = calls_in(sessions)
    statuses = [calls[f"call_x0{number}"]["status"] for number in (2, 3, 4, 5)]
    assert statuses == ["ok", "error", "error", "denied"]
    assert calls["call_x02"]["session_id"] == main_session(sessions)["id"]
    assert calls["call_x03"]["mcp_server"] is None
    assert [session["usage"]["output_tokens"] for session in sessions if not session["runs"]] == [0]


@pytest.mark.parametrize("name", EXTRAS)
def test_a_command_that_the_person_ran_is_a_run_with_no_prompt(name):
    (call,) = [call for call in calls_in(exported(name)).values() if "typed by" in call["summary"]]
    (run,) = [run for run in runs_of(exported(name)) if run["id"] == call["run_id"]]
    assert (run["trigger"], run["status"], call["result"]) == ("wake", "ok", "typed by the user\n")


def test_background_work_ends_after_its_call():
    sessions = exported("2.2.5-extras")
    subagent, shell = run_of(sessions, "Use the background")["tool_calls"]
    assert (subagent["background"]["status"], shell["background"]["status"]) == ("ok", "error")
    assert subagent["background"]["end_ts"] - subagent["start_ts"] > 3000
    assert run_of(sessions, "Work in the background")["session_id"] == subagent["child_session_id"]
    assert run_of(sessions, "Use the background")["end_ts"] > subagent["background"]["end_ts"]


@pytest.mark.parametrize("version", ["1.19.5", "2.2.5"])
def test_following_each_real_commit_keeps_what_was_reverted_or_deleted(version, tmp_path, pipeline, look):
    seen_open = set()
    with closing(DatabaseWriter(tmp_path / "home", version)) as agent:
        for number, commit in enumerate(recorded_writes(version)):
            agent.apply(commit)
            seen_open |= {name for name, call in calls_in(look()).items() if call["status"] == "open"}
            if number % 30 == 0:
                pipeline.restart()
        live, afresh = look(), export_of("opencode", agent.home, now=pipeline.now)

    assert {"call_x02", "call_x06"} <= seen_open
    assert [run["user_prompt"] for run in runs_of(live) if run["undone"]] == ["Second turn to undo"]
    gone = ["Second turn to undo", "A session to delete", "Say one word"]
    assert [run_of(live, prompt)["status"] for prompt in gone] == ["ok"] * 3
    kept = [run for run in runs_of(live) if run["user_prompt"] not in gone]
    assert outline(kept) == outline(runs_of(afresh))
    assert {session["state"] for session in live} == {"idle"}


def outline(runs):
    return sorted(
        (run["id"], run["status"], run["start_ts"], run["end_ts"], run["tool_calls"]) for run in runs
    )


def test_an_upgraded_database_shows_each_call_once_and_its_repair_as_no_answer():
    before, after = calls_in(exported("1.19.5")), calls_in(exported("1.19.5-upgraded"))
    crashed = after.pop("call_m21")
    assert (crashed["status"], crashed["end_ts"], crashed["result"]) == ("interrupted", None, None)
    assert after == {name: call for name, call in before.items() if name != "call_m21"}
    assert [session["state"] for session in exported("1.19.5-upgraded")] == ["idle", "idle"]


def test_watching_through_an_upgrade_to_2x_repeats_nothing(tmp_path, pipeline, look):
    home = unpack("1.19.5", tmp_path / "home")
    before = look()
    texts = texts_of(pipeline, main_session(before))
    shutil.move(unpack("1.19.5-upgraded", tmp_path / "new") / "opencode.db", home / "opencode.db")
    after = look()

    assert calls_in(after).keys() == calls_in(before).keys()
    assert calls_in(after)["call_m21"]["status"] == "interrupted"
    assert [(s["id"], s["usage"], s["run_count"]) for s in after] == [
        (s["id"], s["usage"], s["run_count"]) for s in before
    ]
    assert texts_of(pipeline, main_session(after)) == [*texts, ("system", "[instructions omitted]")]


def import_tree(home):
    """As 1.2 does at its first start, with a new title to tell the copies apart."""
    with closing(DatabaseWriter(home, "1.2.27")) as agent:
        for file in home.glob("storage/session/*/*.json"):
            info = json.loads(file.read_text())
            at = info["time"]["created"] - T0
            agent.session(file.stem, at=at, parent=info.get("parentID"), title="Imported")
            agent.session(file.stem, at=info["time"]["updated"] - T0)
            agent.db.execute("UPDATE session SET version = ? WHERE id = ?", (info["version"], file.stem))
        for table in ("message", "part"):
            for file in home.glob(f"storage/{table}/*/*.json"):
                data = json.loads(file.read_text())
                owner = {"message_id": data.pop("messageID")} if table == "part" else {}
                at = data["time"]["created"] - T0 if table == "message" else 0
                agent.record(table, data.pop("sessionID"), at, data, id=data.pop("id"), **owner)


@pytest.mark.parametrize("watched_before", [False, True])
def test_a_tree_that_was_imported_into_a_database_shows_once(tmp_path, pipeline, look, watched_before):
    home = unpack("1.1.34", tmp_path / "home")
    if watched_before:
        look()
    import_tree(home)
    sessions = look()

    assert calls_in(sessions) == calls_in(exported("1.1.34"))
    assert [session["title"] for session in sessions] == ["Imported"] * 2
    assert texts_of(pipeline, main_session(sessions)).count(("assistant", "Still here.")) == 1
    assert pipeline.status()[0].formats == ["SQLite (1.x)", "JSON files (1.x)"]
    assert pipeline.status()[0].detail == "2 sessions."


def test_a_session_that_goes_on_in_1x_after_an_upgrade_is_followed_there(tmp_path, look):
    home = unpack("1.19.5-upgraded", tmp_path / "home")
    with closing(sqlite3.connect(home / "opencode.db")) as db:
        (session,) = db.execute("SELECT id FROM session WHERE parent_id IS NULL").fetchone()
    with closing(DatabaseWriter(home, "1.19.5-upgraded", empty=False)) as agent:
        look()
        agent.session_table = "session"
        agent.turn(session, 100, "back")
        assert calls_in(look())["back"]["status"] == "ok"


@pytest.mark.parametrize("archive", sorted(FIXTURES.glob("*.tar.xz")), ids=lambda path: path.name)
def test_nothing_in_a_recording_is_unknown(tmp_path, archive):
    with watching(tmp_path, unpack(archive.name.removesuffix(".tar.xz"), tmp_path / "home")) as pipeline:
        (status,) = pipeline.drain().status()
        assert (bool(pipeline.export()), status.unknown) == (True, [])
