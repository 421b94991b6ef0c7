"""What each agent records of its context and its quota."""

import json

import pytest

from runfall.agents.openclaw.gateway.conversation import Conversation
from runfall.testing import export_of
from tests.agents.codex.rollouts import START, Rollout
from tests.agents.test_patches import home_of


@pytest.mark.parametrize(
    ("name", "has_window"),
    [
        ("claude-code/2.1.358.tar.xz", False),
        ("codex/0.177.3", True),
        ("copilot/1.0.102", True),
        ("gemini/0.72.0", False),
        ("opencode/1.1.34.tar.xz", False),
        ("opencode/2.2.5.tar.xz", False),
        ("pi/1.10.0", False),
    ],
)
def test_a_recording_gives_the_context_and_its_compactions(name, has_window, tmp_path):
    sessions = export_of(name.partition("/")[0], home_of(name, tmp_path))
    assert {bool(each["context"]["window"]) for each in sessions if each["context"]} == {has_window}
    assert any(run["compactions"] for session in sessions for run in session["runs"])


def test_codex_gives_the_last_request_and_not_the_growth_of_the_total(tmp_path):
    assert Rollout(tmp_path).prompt("Go").tokens(5, 5).tokens(20, 7).session()["context"]["tokens"] == 70


def test_codex_gives_the_latest_general_quota(tmp_path):
    rollout = Rollout(tmp_path).prompt("Go")
    for limit, used in (("codex", 19), ("codex", 61.5), ("one_model", 1), ("codex", "many")):
        window = {"used_percent": used, "window_minutes": 300, "resets_at": 1_800_000_000}
        rollout.event("token_count", info=None, rate_limits={"limit_id": limit, "primary": window})
    assert rollout.session()["quota"] == [
        {"window_minutes": 300, "used_percent": 61.5, "resets_ts": 1_800_000_000_000}
    ]


def test_openclaw_marks_a_compaction_and_then_knows_no_context(tmp_path):
    home = home_of("openclaw/2026.7.35.tar.xz", tmp_path)
    transcripts = {path.stem: path for path in home.rglob("*.jsonl")}
    before = next(each for each in export_of("openclaw", home) if each["native_id"] in transcripts)
    assert before["context"]["tokens"] > 0
    with transcripts[before["native_id"]].open("a") as file:
        print(json.dumps({"type": "compaction", "timestamp": before["last_ts"] + 1000}), file=file)
    after = next(each for each in export_of("openclaw", home) if each["id"] == before["id"])
    assert (after["context"], len(after["runs"][-1]["compactions"])) == (None, 1)


def test_a_gateway_gives_the_window():
    conversation = Conversation("agent:main:main", session="s")
    rows = [{}, {"contextTokens": 200_000}, {"contextTokens": 200_000}, {}]
    seen = [event.context_window for row in rows for event in conversation.learn(row, START)]
    assert seen == [None, 200_000]
