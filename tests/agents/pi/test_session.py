from pathlib import Path

import pytest

from runfall.agents.fields import epoch_ms
from runfall.agents.pi import AGENT
from tests.agents.tours import Recording


@pytest.fixture
def tour(tmp_path):
    return Recording(tmp_path, "pi/1.10.0", "sessions/*/*.jsonl")


def test_a_session_has_its_name_its_folder_and_a_command_to_resume_it(tour):
    session = tour.read().session
    assert (session["title"], session["cwd"]) == ("Shop check", "/home/dev/shop")
    assert session["resume_command"].endswith(f"pi --session {session['native_id']}")


def test_usage_counts_every_request_and_the_compaction(tour):
    requests = tour.file.read_text().count('"output":50')
    usage = tour.read().session["usage"]
    assert (usage["output_tokens"], usage["cache_read_tokens"]) == (50 * requests, 400 * requests)
    assert usage["cost_usd"] == pytest.approx(requests * (600 * 1 + 50 * 5) / 1e6)


def test_a_parallel_call_ends_after_its_own_duration(tour):
    duration_ms = tour.records[tour.index('"toolCallId":"quick"')]["message"]["durationMs"]
    quick, slow = tour.read().calls["quick"], tour.calls["slow"]
    assert (quick["end_ts"] - quick["start_ts"], quick["exit_code"]) == (duration_ms, 3)
    assert quick["end_ts"] < slow["end_ts"]


def test_a_run_outlives_a_retry_and_ends_with_the_fatal_error(tour):
    failed_ts = epoch_ms(tour.records[tour.index("Overloaded")]["timestamp"])
    whole = list(tour.records)
    assert tour.cut_after("Overloaded").read(failed_ts).runs["Try once more"]["status"] == "open"
    tour.records = whole
    run = tour.read().runs["Try once more"]
    assert (run["status"], "Too odd" in run["error"]) == ("error", True)


def fail_at(tour, *seconds):
    """Repeats the recorded failure, each time with the entry that announces a retry. Returns the start."""
    failed, edit = tour.records[tour.index("Overloaded") :][:2]
    del tour.records[tour.index("Overloaded") :]
    start_ts = epoch_ms(failed["timestamp"])
    for ts in (start_ts + 1000 * each for each in seconds):
        message = {**failed["message"], "timestamp": ts}
        tour.records += [{**failed, "timestamp": ts, "message": message}, {**edit, "timestamp": ts}]
    return start_ts


def test_a_run_is_retrying_through_pauses_that_grow(tour):
    start_ts = fail_at(tour, 0, 2, 6, 14, 30)
    assert tour.read(start_ts + 90_000).runs["Try once more"]["status"] == "open"
    assert [alert.kind for alert in tour.alerts] == ["retrying"]


def test_a_run_has_failed_soon_after_the_attempt_that_no_retry_follows(tour):
    start_ts = fail_at(tour, 0, 2, 6, 14)
    tour.records.pop()
    statuses = [tour.read(start_ts + ms).runs["Try once more"]["status"] for ms in (15_000, 25_000)]
    assert statuses == ["open", "error"]


def test_only_the_prompt_that_a_branch_replaced_is_undone(tour):
    assert [prompt for prompt, run in tour.read().runs.items() if run["undone"]] == ["Sell pears"]


def test_the_persons_own_command_is_shown_but_is_no_run(tour):
    assert {("command", "!echo mine"), ("output", "mine")} <= set(tour.read().notices())
    assert len(tour.runs) == 5


def test_an_extensions_message_is_shown_unless_it_is_hidden(tour):
    last = tour.records[-1]
    for offset, display in enumerate((True, False)):
        about = {"type": "custom_message", "timestamp": epoch_ms(last["timestamp"]) + offset}
        tour.records.append({**about, "content": f"Shown: {display}", "display": display})
    assert tour.read().said("system")[-1] == "Shown: True"


def test_its_variables_name_its_homes():
    environment = {"PI_CODING_AGENT_DIR": "/a", "PI_CODING_AGENT_SESSION_DIR": "/b"}
    assert AGENT.default_homes(environment, Path("/home/dev")) == [Path("/a"), Path("/b")]
