"""The history that the benchmarks read is one that runfall understands, with the answers planted in it."""

import pytest

from benchmarks import corpora
from benchmarks.corpus import transcripts, write_history
from benchmarks.corpus.scenes import plant_open_calls, plant_ten_minutes
from tests.support.pipeline import Pipeline, calls_of, export_of

NOW = 1_790_000_000


def test_calls_open_for_over_five_minutes_are_named_stuck(tmp_path):
    plant_open_calls(tmp_path / "home", NOW)
    with Pipeline.of(tmp_path / "data", "claude-code", tmp_path / "home", now=NOW * 1000) as pipeline:
        calls = [call for session in pipeline.drain().export() for call in calls_of(session)]
        alerts = {alert.call_id: alert.kind for alert in pipeline.alerts()}
    running = [call for call in calls if (call["status"], call["family"]) == ("open", "shell")]
    alerts_by_age = {NOW - call["start_ts"] / 1000: alerts.get(call["id"]) for call in running}
    assert alerts_by_age == {420: "stuck", 360: "stuck", 240: None}
    assert len(alerts) == 2


def test_the_ten_minute_run_is_accounted_for_to_the_second(tmp_path):
    plant_ten_minutes(tmp_path, NOW)
    (run,) = next(each for each in export_of("claude-code", tmp_path) if not each["parent_session_id"])[
        "runs"
    ]
    spent = {"model": run["time"]["model_ms"], **run["time"]["tools_ms"]}
    assert run["end_ts"] - run["start_ts"] == 600_000
    assert spent == pytest.approx(
        {"model": 175_000, "shell": 275_000, "subagent": 150_000, "write": 0}, abs=499
    )


def test_every_call_of_a_history_is_read_and_has_ended(tmp_path):
    write_history(tmp_path, size=2e6, longest=1e6, now=NOW)
    written = sum(path.read_text("utf-8").count('"type":"tool_use"') for path in transcripts(tmp_path))
    calls = [call for session in export_of("claude-code", tmp_path) for call in calls_of(session)]
    assert len(calls) == written > 100
    assert {call["status"] for call in calls} == {"ok", "error"}


def test_a_seed_gives_the_same_bytes(tmp_path):
    def history(name):
        write_history(tmp_path / name, size=2e5, longest=1e5, now=NOW)
        return {path.name: path.read_bytes() for path in transcripts(tmp_path / name)}

    assert history("first") == history("second") != {}


def test_of_a_given_home_only_the_transcripts_are_copied_and_it_stays_as_it_was(tmp_path, monkeypatch):
    given, copy = tmp_path / "given", tmp_path / "copy"
    plant_ten_minutes(given, NOW)
    (given / ".credentials.json").write_text("{}")
    before = {path: path.read_bytes() for path in transcripts(given)}
    monkeypatch.setenv("RUNFALL_BENCH_HISTORY", str(given))
    monkeypatch.setattr(corpora, "CACHE", tmp_path / "cache")

    longest = corpora.history(copy)
    assert longest.read_bytes() == max(before.values(), key=len)
    longest.write_text("changed by a benchmark")
    assert [path.name for path in copy.iterdir()] == ["projects"]
    assert {path: path.read_bytes() for path in transcripts(given)} == before
