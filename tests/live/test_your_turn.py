"""From a real agent's run to a webhook, to `runfall wait`, and back to its tmux pane."""

import json
import subprocess
import threading

import pytest

from tests.live import test_claude_code as claude_code
from tests.live import test_codex as codex
from tests.live import test_copilot as copilot
from tests.live import test_gemini as gemini
from tests.live import test_openclaw as openclaw
from tests.live import test_opencode as opencode
from tests.live import test_pi as pi
from tests.live.claw import PATIENCE
from tests.live.models import Call, ScriptedModel
from tests.outputs.conftest import Inbox
from tests.support import server
from tests.support.panes import Panes
from tests.support.server import runfall_command, wait_for

OPENCODE = opencode.RELEASES["1.19"]
INSTALLS = [claude_code.CLAUDE_CODE, codex.CODEX, OPENCODE.install, openclaw.SEPTEMBER]
INSTALLS += [copilot.COPILOT, gemini.GEMINI, pi.PI]
PROMPT = "Check the shop"
LONG_COMMAND = "for second in $(seq 16); do sleep 1; done"  # two of them make a run that is worth a notice


def start_claude_code(stage, commands):
    steps = [[Call(f"c{n}", "Bash", {"command": each})] for n, each in enumerate(commands)]
    return claude_code.start(stage, {PROMPT: [*steps, "Checked."]})


def start_codex(stage, commands):
    steps = [[Call(f"c{n}", "exec_command", codex.command(each))] for n, each in enumerate(commands)]
    return codex.start(stage, "gpt-5.5", {PROMPT: [*steps, "Checked."]})


def start_opencode(stage, commands):
    steps = [[OPENCODE.shell(f"c{n}", each)] for n, each in enumerate(commands)]
    return OPENCODE.start(stage, {PROMPT: [*steps, "Checked."]})


def start_openclaw(stage, commands):
    steps = [
        [Call(f"c{n}", "exec", {"command": each, "yieldMs": 120_000})] for n, each in enumerate(commands)
    ]
    openclaw.start(stage, openclaw.SEPTEMBER, {PROMPT: [*steps, "Checked."]}).send(PROMPT)


def start_copilot(stage, commands):
    steps = [[copilot.bash(f"c{n}", each)] for n, each in enumerate(commands)]
    return copilot.start(stage, {PROMPT: [*steps, "Checked."]})


def start_gemini(stage, commands):
    steps = [[gemini.shell(f"c{n}", each)] for n, each in enumerate(commands)]
    return gemini.start(stage, {PROMPT: [*steps, "Checked."]})


def start_pi(stage, commands):
    steps = [[pi.bash(f"c{n}", each)] for n, each in enumerate(commands)]
    return pi.start(stage, {PROMPT: [*steps, "Checked."]})


IN_A_TERMINAL = {
    "Claude Code": start_claude_code,
    "Codex": start_codex,
    "OpenCode": start_opencode,
    "Copilot CLI": start_copilot,
    "Gemini CLI": start_gemini,
    "pi": start_pi,
}
AGENTS = {**IN_A_TERMINAL, "OpenClaw": start_openclaw}


@pytest.fixture
def inbox(stage, monkeypatch):
    monkeypatch.setattr(server, "DEADLINE", PATIENCE / 4)
    with Inbox() as webhook:
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        stage.runfall_options = ["--notify", f"json://{webhook.address}/hook"]
        yield webhook
        webhook.shutdown()


def ask(stage, *arguments):
    return subprocess.run(runfall_command(*arguments, "--url", stage.server.url)).returncode


def check_outcome(stage, inbox, agent, exit_code, text):
    wait_for(lambda: inbox.posts, "a notification")
    (session,) = stage.server.get("/api/board")["sessions"]
    assert ask(stage, "wait", session["id"], "--timeout", "1m") == exit_code
    (message,) = (json.loads(body)["message"] for _, _, body in inbox.posts)
    assert text in message
    assert agent in message


@pytest.mark.parametrize("agent", AGENTS)
def test_a_finished_run_is_told_once(stage, inbox, agent):
    AGENTS[agent](stage, [LONG_COMMAND] * 2)
    check_outcome(stage, inbox, agent, 0, "Finished: Checked.")


@pytest.mark.parametrize("agent", AGENTS)
def test_a_failed_run_is_told_once(stage, inbox, agent, monkeypatch):
    monkeypatch.setattr(ScriptedModel, "refusal", "No such model")
    AGENTS[agent](stage, [])
    check_outcome(stage, inbox, agent, 1, "Failed")


@pytest.mark.parametrize("agent", IN_A_TERMINAL)
def test_jump_lands_in_the_agents_pane(stage, agent):
    stage.panes = stage.cleanup.enter_context(Panes())
    pane = IN_A_TERMINAL[agent](stage, [stage.held("c0")]).tmux_pane
    stage.panes.add("new-window")
    (call,) = wait_for(stage.calls, "the call")
    path = f"/api/sessions/{call['session_id']}"
    wait_for(lambda: stage.server.get(path)["process"], "the agent's process")
    assert ask(stage, "jump") == 0
    assert stage.panes.front() == pane
    stage.release("c0")
