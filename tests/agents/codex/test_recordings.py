"""What real releases wrote, through the whole pipeline."""

import json
import shutil
from functools import cache

import pytest

from runfall.testing import truth_faults
from tests.agents.codex.rollouts import FIXTURES, calls_of, runs_of
from tests.support.pipeline import export_of

RECORDINGS = ["0.50.0", "0.98.0", "0.130.0", "0.177.3", "fork-replays-parent"]
RECORDINGS += ["0.177.3-goal", "0.177.3-rename", "command-line-header", "failed-spawn", "guardian-review"]


@cache
def exported(name):
    return export_of("codex", FIXTURES / name)


def session_with(name, prompt):
    (found,) = (each for each in exported(name) if prompt in (run["user_prompt"] for run in each["runs"]))
    return found


def prompts(session):
    return [(run["user_prompt"], run["undone"]) for run in runs_of(session) if run["trigger"] == "prompt"]


def length(call):
    return call["end_ts"] - call["start_ts"]


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_matches_its_truth(name):
    assert truth_faults(json.loads((FIXTURES / name / "truth.json").read_text()), exported(name)) == []


def test_a_session_has_its_facts_and_only_its_own_tokens():
    child = session_with("0.177.3", "Count the python lines")
    assert (child["cwd"], child["git_branch"], child["model"]) == (
        "/home/dev/codex-177/demo",
        "main",
        "gpt-6.3-astra",
    )
    assert child["usage"] == {
        "input_tokens": 1200,
        "output_tokens": 100,
        "cache_read_tokens": 800,
        "cache_write_tokens": 0,
        "cost_usd": None,
    }
    assert session_with("0.130.0", "List the project files slowly")["usage"]["output_tokens"] == 100


def test_a_yielded_command_and_a_yielded_script_end_in_the_background():
    calls = calls_of(exported("0.177.3"))
    assert calls["call_m13"]["background"] == {"status": "ok", "end_ts": 1798173353083, "exit_code": 0}
    assert calls["call_m27"]["background"] == {
        "status": "ok",
        "end_ts": calls["call_m28"]["end_ts"],
        "exit_code": None,
    }
    assert calls_of(exported("extras/0.177.3"))["call_x01"]["background"]["status"] == "error"


def test_a_script_is_named_after_its_commands_and_holds_them():
    calls = calls_of(exported("0.177.3"))
    nested = {
        script: [
            (call["family"], call["status"])
            for call in calls.values()
            if call["parent_call_id"] == calls[script]["id"]
        ]
        for script in ("call_m24", "call_m25", "call_m21")
    }
    assert calls["call_m24"]["summary"] == "sleep 2 · sleep 0.5; exit 2"
    assert nested == {
        "call_m24": [("shell", "ok"), ("shell", "error")],
        "call_m25": [("write", "ok"), ("mcp", "ok")],
        "call_m21": [("shell", "interrupted")],
    }


def test_a_legacy_rollout_shows_the_patches_and_mcp_calls_of_a_script():
    (run,) = session_with("extras/reverts-and-legacy-scripts", "Legacy scripts")["runs"]
    script, patch, lookup, spawn, _ = run["tool_calls"]
    assert patch["parent_call_id"] == lookup["parent_call_id"] == script["id"]
    assert (lookup["mcp_server"], lookup["result"], length(lookup)) == ("demo", "value 42", 1002)
    assert (
        spawn["child_session_id"]
        == session_with("extras/reverts-and-legacy-scripts", "Count the lines")["id"]
    )


def test_time_spent_on_approvals_is_waiting():
    session = session_with("0.177.3", "Ask before touching a file")
    waited = {run["user_prompt"]: run["time"]["waiting_ms"] for run in session["runs"] if run["waits"]}
    assert waited == {"Ask before touching a file": 2801, "Ask again and get refused": 2319}


def test_a_call_that_was_written_with_its_output_begins_where_its_duration_says():
    call = calls_of(exported("0.50.0"))["call_v01"]
    assert (length(call), call["approximate"]) == (3000, True)


@pytest.mark.parametrize("name", ["0.50.0", "0.98.0"])
def test_runs_end_without_turn_markers(name):
    (session,) = exported(name)
    assert [run["status"] for run in session["runs"]] == ["ok", "ok"]


@pytest.mark.parametrize(("name", "output_tokens"), [("extras/0.130.0", 150), ("extras/0.177.3", 250)])
def test_a_fork_shows_only_its_own_runs_and_keeps_the_one_that_was_undone(name, output_tokens):
    fork = session_with(name, "Turn to undo")
    assert prompts(fork) == [("Turn to undo", True), ("Turn after the undo", False)]
    assert (fork["parent_session_id"], fork["usage"]["output_tokens"]) == (None, output_tokens)
    assert prompts(session_with(name, "Call oddly")) == [
        ("Leave a command behind", False),
        ("Call oddly", False),
    ]
    assert prompts(session_with(name, "A thread to archive")) == [("A thread to archive", False)]


def test_a_fork_keeps_its_copy_if_the_original_is_gone(tmp_path):
    shutil.copy(*(FIXTURES / "extras/0.130.0").rglob("*04-39-29*"), tmp_path)
    (fork,) = export_of("codex", tmp_path)
    assert len(prompts(fork)) == 4


def test_each_revert_begins_a_file_of_the_same_session():
    session = session_with("extras/reverts-and-legacy-scripts", "Kept")
    assert prompts(session) == [
        ("First to undo", True),
        ("Kept", False),
        ("Second to undo", True),
        ("Last", False),
    ]
    assert session["last_run_status"] == "error"
