import json
import os
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from runfall.testing import check_truth, truth_faults
from tests.agents.claude_code.recordings import (
    AGENT,
    CASES,
    FIXTURES,
    LATER,
    RELEASES,
    all_calls,
    files_of,
    replay,
    run_of,
    session_of,
    transcripts_of,
    truth_of,
    write,
)
from tests.support.pipeline import Pipeline, export_of

FORKS = {"2.0.77": "59c93b22", "2.1.50": "2e11d3c8", "2.1.358": "8de47988"}


@cache
def exported(release):
    with TemporaryDirectory() as home:
        return export_of(AGENT, write(Path(home), transcripts_of(release)), now=LATER)


@pytest.mark.parametrize("release", RELEASES)
def test_each_release_matches_its_truth_with_nothing_skipped(tmp_path, release):
    with Pipeline.of(
        tmp_path / "data", AGENT, write(tmp_path / "home", files_of(release)), now=LATER
    ) as pipeline:
        assert truth_faults(truth_of(release), pipeline.drain().export()) == []
        assert [(status.state, status.skipped) for status in pipeline.status()] == [("ok", 0)]


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_fault_matches_its_truth(case):
    home = FIXTURES / "cases" / case
    check_truth(AGENT, home, home / "truth.json")


def test_the_comparison_notices_what_is_wrong():
    sessions = json.loads(json.dumps(exported("2.1.358")))
    run_of(sessions, "Store the order")["tool_calls"][0]["status"] = "error"
    run_of(sessions, "Warm up the cache")["tool_calls"].pop()
    sessions.remove(session_of(sessions, "4a4189ab"))
    assert len(truth_faults(truth_of("2.1.358"), sessions)) == 3


@pytest.mark.parametrize("release", RELEASES)
def test_warm_ups_and_empty_files_are_no_sessions(release):
    assert len(exported(release)) == len(truth_of(release)["sessions"])


@pytest.mark.parametrize("release", RELEASES[:4])
def test_only_the_killed_session_is_left_working(release):
    working = [session for session in exported(release) if session["state"] != "idle"]
    assert [(each["state"], each["runs"][-1]["user_prompt"]) for each in working] == [
        ("working", "Deploy to staging")
    ]
    assert run_of(exported(release), "Run the long migration")["status"] == "interrupted"
    assert run_of(exported(release), "Warm up the cache")["status"] == "ok"


def test_a_session_has_its_title_folder_model_and_recorded_cost():
    session = session_of(exported("2.1.358"), "2c63f8f7")
    assert (session["title"], session["cwd"]) == ("checkout work", "/home/dev/shop")
    assert session["model"] == "claude-opus-5-6"
    assert session["usage"]["cost_usd"] == pytest.approx(0.0493)
    assert session_of(exported("2.1.358"), "a94b416a")["title"] == "Audit the dependencies"


def test_calls_have_their_families_and_bodies():
    calls = run_of(exported("2.1.358"), "Add tax to the cart total")["tool_calls"]
    families = ["shell", "read", "search", "search", "write", "write", "shell", "mcp"]
    assert [call["family"] for call in calls[:8]] == families
    assert calls[0]["summary"] == calls[0]["input"]["command"]
    assert (calls[6]["exit_code"], calls[7]["mcp_server"]) == (3, "demo")
    assert calls[7]["result"] == "wait finished"
    assert calls[-1]["result"].startswith("[image: image/png, ")


def test_approvals_denials_and_questions_are_waits():
    def waited(prompt):
        return run_of(exported("2.1.358"), prompt)["time"]["waiting_ms"]

    assert waited("Store the order") == 4554
    assert waited("Write the secrets note") == 2568
    assert waited("Ask me which database") == 3077
    assert waited("Run the long migration") == waited("Try another approach") == 0


@pytest.mark.parametrize("release", RELEASES[1:4])
def test_a_subagents_end_continues_its_run_and_a_shells_end_wakes_a_new_one(release):
    sessions = exported(release)
    watcher, audit = (
        run_of(sessions, "Start the watcher in the background"),
        run_of(sessions, "Audit in the background"),
    )
    assert audit["idx"] == watcher["idx"] + 2
    assert run_of(sessions, "Ask me which database")["idx"] == audit["idx"] + 1
    assert [run["tool_calls"][0]["background"]["status"] for run in (watcher, audit)] == ["ok", "ok"]


@pytest.mark.parametrize("release", RELEASES[1:4])
def test_text_typed_mid_turn_is_shown_once_in_its_run(tmp_path, release):
    with Pipeline.of(tmp_path / "data", AGENT, write(tmp_path / "home", transcripts_of(release))) as pipeline:
        run = run_of(pipeline.drain().export(), "Run the importer")
        messages = [each for each in pipeline.messages(run["session_id"]) if each.run_id == run["id"]]
    assert [each.text for each in messages if each.role == "user"] == [
        "Run the importer",
        "Also count the rows",
    ]


def test_a_prompt_that_was_taken_back_is_undone():
    runs = [run for release in RELEASES for session in exported(release) for run in session["runs"]]
    assert [run["user_prompt"] for run in runs if run["undone"]] == ["Never mind this one"]


@pytest.mark.parametrize("fork_first", [True, False])
@pytest.mark.parametrize("release", FORKS)
def test_a_fork_counts_once_whichever_is_read_first(tmp_path, release, fork_first):
    home = write(tmp_path, transcripts_of(release))
    (fork,) = home.glob(f"projects/*/{FORKS[release]}*.jsonl")
    for file in home.rglob("*.jsonl"):
        os.utime(file, (2000 if (file == fork) == fork_first else 1000,) * 2)
    assert export_of(AGENT, home, now=LATER) == exported(release)
    assert session_of(exported(release), FORKS[release])["run_count"] == 1


def test_a_fork_keeps_history_whose_origin_is_gone(tmp_path):
    fork = {name: data for name, data in transcripts_of("2.1.358").items() if FORKS["2.1.358"] in name}
    assert len(all_calls(export_of(AGENT, write(tmp_path, fork)))) == 15 + 3 + 2


def watch(tmp_path, release, start_prompt, end_prompt):
    """The sessions after each write from one prompt to another."""
    home, sessions = tmp_path / "home", exported(release)
    start, end = (run_of(sessions, prompt)["start_ts"] for prompt in (start_prompt, end_prompt))
    with Pipeline.of(tmp_path / "data", AGENT, home, now=start) as pipeline:
        return [pipeline.drain(now).export() for now in replay(release, home) if start <= now <= end]


def changes(values):
    values = list(values)
    return [value for nth, value in enumerate(values) if nth == 0 or value != values[nth - 1]]


@pytest.mark.parametrize("release", RELEASES[1:4])
def test_subagents_are_linked_while_they_run(tmp_path, release):
    frames = watch(tmp_path, release, "Review it with subagents", "Try another approach")
    launches = [call for frame in frames for call in all_calls(frame) if call["family"] == "subagent"]
    linked = {(call["id"], call["child_session_id"]) for call in launches if call["status"] == "open"}
    final = run_of(exported(release), "Review it with subagents")["tool_calls"]
    assert {pair for pair in linked if pair[1]} == {(call["id"], call["child_session_id"]) for call in final}


def test_a_permission_prompt_shows_as_waiting_and_then_clears(tmp_path):
    frames = watch(tmp_path, "2.1.358", "Store the order", "Write the secrets note")
    states = changes(
        (each["state"], each["waiting_for"]) for each in (session_of(f, "2c63f8f7") for f in frames)
    )
    working, waiting, idle = ("working", None), ("waiting", "permission prompt"), ("idle", None)
    assert states[-4:] == [working, waiting, working, idle]


def test_escape_before_any_output_ends_the_run_though_no_line_says_so(tmp_path):
    frames = watch(tmp_path, "2.1.358-late-lines", "Never mind this one", "Delegate twice")
    assert changes(frame[0]["state"] for frame in frames)[-2:] == ["working", "idle"]
