import json

from tests.live.installs import Install
from tests.live.models import Call, MessagesModel
from tests.support.server import wait_for

CLAUDE_CODE = Install("@anthropic-ai/claude-code@2.1.358")
INSTALLS = [CLAUDE_CODE]

KEY = "a-made-up-key-for-the-scripted-model"


def binary():
    return CLAUDE_CODE.find("@anthropic-ai/claude-code-linux-*/claude")


def variables(stage, url):
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_TMPDIR": stage.home / "tmp",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    }


def start(stage, script):
    stage.write(".claude.json", json.dumps({"hasCompletedOnboarding": True}))
    stage.start_runfall("--claude-code", stage.home / ".claude")
    url = stage.serve_model(MessagesModel(script))
    options = ("--print", next(iter(script)), "--allowedTools", "Bash")
    return stage.start_agent(binary(), *options, **variables(stage, url))


def bash(stage, name, then=""):
    return Call(name, "Bash", {"command": stage.held(name) + then})


def state_of(stage, call):
    return stage.server.get(f"/api/sessions/{call['session_id']}")["state"]


def test_bars_grow_while_commands_run_and_close_with_their_results(stage):
    start(stage, {"Check the shop": [[bash(stage, "build")], [bash(stage, "lint", "; exit 3")], "Checked."]})

    assert state_of(stage, stage.call("build")) == "working"
    stage.watch_bar("build")
    lint = stage.watch_bar("lint", ends="error")
    assert lint["exit_code"] == 3
    wait_for(lambda: state_of(stage, lint) == "idle", "the session to rest")


def test_a_subagent_is_linked_to_its_call_while_it_works(stage):
    task = {"description": "Tests", "prompt": "Run the tests", "run_in_background": False}
    spawn = Call("spawn", "Agent", {**task, "subagent_type": "general-purpose"})
    start(
        stage, {"Check the shop": [[spawn], "Checked."], "Run the tests": [[bash(stage, "tests")], "Pass."]}
    )

    child = stage.call("tests")["session_id"]
    wait_for(lambda: stage.call("spawn")["child_session_id"] == child, "the link")
    assert stage.call("spawn")["status"] == "open"
    stage.watch_bar("tests")
    wait_for(lambda: stage.call("spawn")["status"] == "ok", "the subagent's end")


def test_a_killed_process_leaves_its_call_interrupted_with_no_end(stage):
    agent = start(stage, {"Check the shop": [[bash(stage, "build")], "Checked."]})

    assert stage.call("build")["status"] == "open"
    agent.kill()
    wait_for(lambda: stage.call("build")["status"] == "interrupted", "the death to be noticed")
    assert stage.call("build")["end_ts"] is None
    assert state_of(stage, stage.call("build")) == "idle"
