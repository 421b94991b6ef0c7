"""Names, goals, reviewers, and whose turn it is."""

import json
import shutil

import pytest

from runfall.clock import wall_clock
from tests.agents.codex.rollouts import FIXTURES, START, Rollout
from tests.support.pipeline import Pipeline, export_of

GOAL_SET = '<codex_internal_context source="user_goal">User set the goal</codex_internal_context>'
GO_ON = '<codex_internal_context source="goal">Continue</codex_internal_context>'


@pytest.fixture
def pipeline(tmp_path):
    with Pipeline.of(tmp_path / "data", "codex", tmp_path / "home") as pipeline:
        yield pipeline


def live_rollout(tmp_path):
    """One that is newer than the store, as history raises no alert."""
    return Rollout(tmp_path / "home", at=wall_clock() - START)


def name(rollout, text, thread=None):
    with (rollout.home / "session_index.jsonl").open("a") as index:
        print(json.dumps({"id": thread or rollout.id, "thread_name": text}), file=index)


def alerts(pipeline, rollout, after_ms=100):
    pipeline.drain(START + rollout.at + after_ms).drain()
    return [alert.text for alert in pipeline.alerts() if alert.end_ts is None]


def test_the_last_name_in_the_index_is_the_title(tmp_path, pipeline):
    rollout = live_rollout(tmp_path).prompt("Go")
    name(rollout, "Zebra")
    name(rollout, "Has no rollout", thread="deleted")
    assert [session["title"] for session in pipeline.drain().export()] == ["Zebra"]

    name(rollout, "Apple")
    assert [session["title"] for session in pipeline.restart().drain().export()] == ["Apple"]


def test_a_goal_is_finished_only_once_the_model_has_completed_it(tmp_path, pipeline):
    rollout = live_rollout(tmp_path).message("user", GOAL_SET)
    rollout.event("thread_goal_updated", goal={"objective": "Pass", "status": "active"})
    assert alerts(pipeline, rollout.start_turn().message("user", GO_ON).finish("Not yet.")) == []
    assert alerts(pipeline, rollout.start_turn().message("user", GO_ON), after_ms=20_000) == []

    rollout.call("done", "update_goal", rollout.at + 30_000).output("done", '{"goal":{"status":"complete"}}')
    assert alerts(pipeline, rollout.finish("It passes.")) == ["Finished: It passes."]
    assert [run["user_prompt"] for run in rollout.session()["runs"]] == ["/goal Pass", ""]


def test_a_goal_that_the_model_set_is_no_prompt(tmp_path):
    rollout = Rollout(tmp_path).prompt("Go")
    rollout.event("thread_goal_updated", goal={"objective": "Pass", "status": "active"}).finish()
    rollout.start_turn().message("user", GO_ON).finish()
    assert [run["trigger"] for run in rollout.session()["runs"]] == ["prompt", "wake"]


@pytest.mark.parametrize(
    ("trigger", "expected"), [("user", ["Finished: Done."]), ("automation_heartbeat_scheduled", [])]
)
def test_nobody_waits_for_a_scheduled_turn(tmp_path, pipeline, trigger, expected):
    rollout = live_rollout(tmp_path)
    rollout.event("task_started", turn_id=rollout.turn_id, turn_attribution={"turn_trigger": trigger})
    assert alerts(pipeline, rollout.type("Look").finish()) == expected


def test_a_failed_turn_has_its_error(tmp_path, pipeline):
    rollout = live_rollout(tmp_path).prompt("Go").event("task_complete", error={"message": "No quota"})
    assert alerts(pipeline, rollout) == ["Failed: No quota"]


def test_the_alert_asks_the_question(tmp_path, pipeline):
    questions = [{"id": "colour", "header": "Paint", "question": "Which colour?"}]
    rollout = live_rollout(tmp_path).prompt("Go").call("ask", "request_user_input", questions=questions)
    (text,) = alerts(pipeline, rollout)
    assert "Which colour?" in text


def test_a_reviewers_thread_is_hidden_even_on_its_own(tmp_path):
    shutil.copy(*(FIXTURES / "guardian-review").rglob("*09-00-05*"), tmp_path)
    assert export_of("codex", tmp_path) == []


def test_what_is_new_is_counted(tmp_path, pipeline):
    rollout = (
        live_rollout(tmp_path).prompt("Go").line("a", {}).event("b").model_item("c").item("D", "d", 0, 90)
    )
    rollout.model_item("message", role="assistant", content=[{"type": "e"}]).message("user", "<f_g>.</f_g>")
    (status,) = pipeline.drain().status()
    assert {each.name for each in status.unknown} == {
        *("a", "event_msg/b", "response_item/c", "item_completed/D", "e", "f_g")
    }


@pytest.mark.parametrize("sessions", sorted(FIXTURES.rglob("sessions")), ids=lambda path: path.parent.name)
def test_nothing_in_a_recording_is_unknown(tmp_path, sessions):
    with Pipeline.of(tmp_path, "codex", sessions.parent) as pipeline:
        assert pipeline.drain().status()[0].unknown == []
