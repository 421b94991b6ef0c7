import json

import pytest

from tests.agents.codex.rollouts import Rollout, ordered_id, runs_of

IN_AN_EDITOR = """# Context from my IDE setup:

## Active file: app.py

## My request for Codex:
Fix the tax
"""


def summary(rollout):
    return [(run["trigger"], run["user_prompt"], run["status"]) for run in runs_of(rollout.session())]


@pytest.mark.parametrize("paginated", [True, False])
def test_only_what_was_typed_begins_a_run(tmp_path, paginated):
    rollout = Rollout(tmp_path, paginated=paginated).start_turn()
    rollout.message("user", "<environment_context>").message("developer", "Rules").type(IN_AN_EDITOR)
    rollout.call("a").output("a", "").type("And the tests").finish()
    rollout.start_turn().message("user", "<user_shell_command>ls").event("task_complete")

    assert summary(rollout) == [("prompt", "Fix the tax", "ok")]


def test_a_compaction_before_the_prompt_is_a_part_of_its_run(tmp_path):
    rollout = Rollout(tmp_path).start_turn().message("assistant", "Summary").line("compacted", {})
    assert summary(rollout.type("Go on")) == [("prompt", "Go on", "open")]


def test_a_turn_ends_as_it_says(tmp_path):
    rollout = Rollout(tmp_path).prompt("One").event("task_complete", error={"message": "Overloaded"})
    rollout.prompt("Two").event("turn_aborted").start_turn().finish()
    assert summary(rollout) == [
        ("prompt", "One", "error"),
        ("prompt", "Two", "interrupted"),
        ("wake", "", "ok"),
    ]


def test_the_turn_that_a_subagents_answer_wakes_continues_its_run(tmp_path):
    rollout = Rollout(tmp_path).prompt("Go").call("spawn", "spawn_agent")
    rollout.output("spawn", json.dumps({"agent_id": ordered_id(2)})).finish()
    assert summary(rollout) == [("prompt", "Go", "open")]

    notice = json.dumps({"agent_path": ordered_id(2), "status": {"completed": "Fine."}})
    rollout.start_turn().message(
        "user", f"<subagent_notification>\n{notice}\n</subagent_notification>"
    ).finish()
    assert summary(rollout) == [("prompt", "Go", "ok")]


def test_a_task_in_ciphertext_is_shown_by_its_name(tmp_path):
    head = {"text": "Message Type: NEW_TASK\nTask name: /root/counter\nSender: /root\nPayload:\n"}
    child = Rollout(tmp_path, 2, parent_thread_id=ordered_id(1)).start_turn()
    child.model_item("agent_message", author="/root", content=[head, {"encrypted_content": "gAAAAB"}])
    assert summary(child) == [("prompt", "counter", "open")]


def test_rolling_back_twice_undoes_the_turns_that_were_still_standing(tmp_path):
    rollout = Rollout(tmp_path, paginated=False)
    rollout.prompt("One").finish().prompt("Two").finish().prompt("Three").finish()
    rollout.event("thread_rolled_back", num_turns=1).prompt("Four").finish()
    rollout.event("thread_rolled_back", num_turns=2)
    assert [run["undone"] for run in runs_of(rollout.session())] == [False, True, True, True]
