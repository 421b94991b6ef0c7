"""The day, played through the real decoders, fold and store by a clock that the test moves."""

import re
from collections import Counter
from types import SimpleNamespace
from typing import get_args

import pytest

from runfall.clock import wall_clock
from runfall.demo.day import SETTINGS, working_day
from runfall.demo.writers import WRITERS
from runfall.model import AlertKind
from tests.support.pipeline import Pipeline, calls_of

MINUTE = 60_000
HOUR = 60 * MINUTE


def moment(pipeline):
    sessions = pipeline.export()
    calls = [call for session in sessions for call in calls_of(session)]
    summaries = {call["id"]: call["summary"] for call in calls}
    return SimpleNamespace(
        sessions=sessions,
        calls=calls,
        open_calls=[call for call in calls if call["status"] == "open"],
        states=Counter(session["state"] for session in sessions if not session["parent_session_id"]),
        stuck={alert.call_id for alert in pipeline.alerts() if alert.kind == "stuck"},
        alerts={(alert.kind, alert.ground): summaries.get(alert.call_id) for alert in pipeline.alerts()},
    )


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    """What the store holds at the start, at moments of the first minute, and after a quarter of an hour."""
    folder, start = tmp_path_factory.mktemp("demo"), wall_clock()
    player = working_day(folder, start)
    player.advance(start)

    after = {}
    with Pipeline(folder / "data", player.open_sources, now=start, settings=SETTINGS) as pipeline:
        for seconds in (0, 8, 38, 60, 900):
            player.advance(start + seconds * 1000)
            after[seconds] = moment(pipeline.drain(start + seconds * 1000))
        return SimpleNamespace(start=start, after=after, sources=pipeline.status())


def test_every_agent_with_a_writer_is_at_work_and_all_it_writes_is_understood(day):
    cast = set(WRITERS)
    assert {session["agent"] for session in day.after[0].sessions if session["state"] == "working"} == cast
    assert [(source.state, source.skipped) for source in day.sources] == [("ok", 0)] * (len(cast) + 1)


def test_it_opens_with_finished_work_of_today_and_yesterday(day):
    ages = [day.start - session["last_ts"] for session in day.after[0].sessions if session["state"] == "idle"]
    assert any(10 * MINUTE < age < HOUR for age in ages)
    assert any(age > 24 * HOUR for age in ages)


def test_it_opens_on_a_busy_board(day):
    assert day.after[8].alerts == {
        ("waiting", "recorded"): "kubectl apply -f staging/secrets.yaml",
        ("stuck", "inferred"): "npm run test:e2e",
        ("stuck", "observed"): "./manage.py migrate",
        ("loop", "recorded"): "make migrate",
        ("died", "observed"): "python scripts/thumbs.py --all",
        ("retrying", "recorded"): None,
        ("finished", "recorded"): None,
    }
    assert [session["title"] for session in day.after[8].sessions if session["unreachable"]] == [
        "Uptime report"
    ]


def test_the_first_minute_has_every_kind_of_alert(day):
    assert {kind for seconds in (8, 60) for kind, _ in day.after[seconds].alerts} == set(get_args(AlertKind))


def test_a_command_that_waits_for_input_is_stuck_within_the_first_minute(day):
    (call,) = (call for call in day.after[60].open_calls if call["summary"] == "npx knip")
    assert (call["progress"]["activity"], call["progress"]["last_line"]) == ("input", "Ok to proceed? (y)")
    assert call["id"] in day.after[60].stuck


def test_a_running_command_prints(day):
    lines = [call["progress"]["last_line"] for call in day.after[8].open_calls if call["progress"]]
    assert any(line.startswith("pg_restore: loading") for line in lines)


def test_the_approval_comes_within_the_first_minute(day):
    assert ("waiting", "recorded") in day.after[38].alerts
    assert ("waiting", "recorded") not in day.after[60].alerts
    assert day.after[60].states["waiting"] == 0


def test_open_calls_know_their_usual_length(day):
    usual = {call["summary"]: round((call["usual_ms"] or 0) / 1000) for call in day.after[38].open_calls}
    assert usual["npm run test:e2e"] == usual["pytest -q tests/"] == 22


def test_the_first_minute_has_every_family_and_every_status(day):
    recent = [call for call in day.after[60].calls if call["start_ts"] > day.start - 5 * MINUTE]
    assert {call["family"] for call in recent} == {
        "shell",
        "read",
        "write",
        "search",
        "web",
        "mcp",
        "subagent",
    }
    assert {call["status"] for call in recent} == {"open", "ok", "error", "denied", "interrupted"}


def test_subagents_nest_and_work_side_by_side_at_the_start(day):
    working = {session["id"]: session for session in day.after[0].sessions if session["state"] == "working"}
    parents = [session["parent_session_id"] for session in working.values() if session["parent_session_id"]]
    assert sorted(Counter(parents).values()) == [1, 2]
    assert any(working[parent]["parent_session_id"] for parent in parents)


def test_a_server_runs_in_the_background_and_ends(day):
    def backgrounds(seconds):
        return [call["background"]["status"] for call in day.after[seconds].calls if call["background"]]

    assert (backgrounds(0), backgrounds(900)) == (["open"], ["ok"])


def test_bodies_have_colours_and_no_indentation_of_the_script(day):
    results = [call["result"] for call in day.after[60].calls if call["result"]]
    assert any("\x1b[31m" in result for result in results)
    assert not any(re.match(r"\n| {8}", result) for result in results)


def test_later_the_trouble_is_over_and_new_work_goes_on(day):
    later = day.after[900]
    titles = [session["title"] for session in later.sessions if not session["parent_session_id"]]
    assert not {"stuck", "loop"} & {kind for kind, _ in later.alerts}
    assert later.states["working"] >= 1
    assert len(set(titles)) >= day.after[0].states.total() + 12
    assert all(call["start_ts"] > day.start + 13 * MINUTE for call in later.open_calls)
