"""When the probe looks at all."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from runfall.agents import installed
from runfall.events import TurnEnded
from runfall.probe import portable
from runfall.processes import ByLock, ProcessSpec
from tests.probe.desk import ClaudeCode, Codex
from tests.support.server import Server, wait_for

HOUR_MS = 3_600_000
THREAD = "019a0000-0000-7000-8000-000000000001"


def test_with_no_living_agent_it_sleeps(desk):
    assert desk.probe.name not in [status.name for status in desk.look(1).status()]
    agent = Codex(desk).prompt().tell(TurnEnded)
    assert desk.look(1).probe.poll(desk.now) < desk.now + HOUR_MS
    agent.kill()
    assert desk.look(10).probe.poll(desk.now) == desk.now + HOUR_MS


def test_a_fault_in_one_agents_description_is_reported_and_stops_no_other(desk):
    broken = ProcessSpec(agent=ByLock(lambda _home, _session: 1 / 0))
    desk.agents["codex"] = replace(installed()["codex"], processes=broken)
    Codex(desk.restart(), session="broken").prompt()
    agent = ClaudeCode(desk).prompt()
    assert desk.look(1).session()["process"]["pid"] == agent.pid
    (status,) = desk.status()
    assert (status.state, "ZeroDivisionError" in status.detail) == ("warning", True)


def test_what_psutil_alone_can_tell_is_enough_for_activity_and_output(desk, monkeypatch):
    for module in ("activity", "command", "finding", "matching", "session"):
        monkeypatch.setattr(f"runfall.probe.{module}.system", portable)
    ClaudeCode(desk).prompt().run("a", "echo one; sleep 600")
    desk.until(
        lambda: [desk.progress("a", each) for each in ("last_line", "activity")] == ["one", "sleeping"]
    )


@pytest.mark.parametrize("options", [(), ("--no-probe",)])
def test_serve_probes_unless_told_not_to(desk, options):
    agent = Codex(desk, session=THREAD)
    with Server(desk.folder, "--codex", desk.home, *options) as server:
        write_rollout(desk.home, desk.project)
        (session,) = wait_for(lambda: server.get("/api/sessions")["sessions"])
        if options:
            assert server.restart().wait_indexed().get(f"/api/sessions/{session['id']}")["process"] is None
        else:
            assert (
                wait_for(lambda: server.get(f"/api/sessions/{session['id']}")["process"])["pid"] == agent.pid
            )
            agent.kill()
            wait_for(lambda: [alert["kind"] for alert in server.get("/api/alerts")["alerts"]] == ["died"])


def write_rollout(home, project):
    records = [
        ("session_meta", {"id": THREAD, "cwd": str(project)}),
        ("event_msg", {"type": "task_started", "turn_id": "t"}),
        ("event_msg", {"type": "user_message", "message": "Do it"}),
    ]
    now = datetime.now(UTC).isoformat()
    lines = [json.dumps({"timestamp": now, "type": kind, "payload": payload}) for kind, payload in records]
    (home / "sessions").mkdir()
    (home / f"sessions/rollout-2026-01-01T00-00-00-{THREAD}.jsonl").write_text("\n".join(lines) + "\n")
