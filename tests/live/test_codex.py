import json

from tests.live.installs import Install
from tests.live.models import Call, ResponsesModel
from tests.support.server import wait_for

CODEX = Install("@openai/codex@0.177.3")
INSTALLS = [CODEX]

CONFIG = """
model_provider = "scripted"
approval_policy = "never"
sandbox_mode = "danger-full-access"
allow_login_shell = false
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
features = {{ plugins = false, apps = false, shell_snapshot = false, daemon_auto_start = false }}
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1", wire_api = "responses" }}
"""
NO_YIELD_MS = 30_000  # the longest that Codex lets a command run before it returns to the model


def binary():
    return CODEX.find("@openai/codex-linux-*/vendor/*/bin/codex")


def start(stage, model, script):
    stage.write(".codex/config.toml", CONFIG.format(url=stage.serve_model(ResponsesModel(script))))
    stage.start_runfall("--codex", stage.home / ".codex")
    return stage.start_agent(binary(), "exec", "--skip-git-repo-check", "--model", model, next(iter(script)))


def command(cmd):
    return {"cmd": cmd, "yield_time_ms": NO_YIELD_MS}


def script_of(*commands):
    calls = ", ".join(f"tools.exec_command({json.dumps(command(cmd))})" for cmd in commands)
    return f'// @exec: {{"yield_time_ms": 120000}}\ntext(await Promise.all([{calls}]))'


def test_parallel_commands_each_close_at_their_own_end(stage):
    slow = Call("slow", "exec_command", command(stage.held("slow")))
    quick = Call("quick", "exec_command", command(stage.held("quick") + "; exit 3"))
    start(stage, "gpt-5.5", {"Check the shop": [[slow, quick], "Checked."]})

    assert stage.watch_bar("quick", ends="error")["exit_code"] == 3
    stage.watch_bar("slow")


def test_a_script_grows_while_its_finished_commands_appear_inside_it(stage):
    script = Call("script", "exec", script_of("echo lint", stage.held("script")))
    start(stage, "gpt-6.3-astra", {"Check the shop": [[script], "Checked."]})

    parent = stage.call("script")
    nested = wait_for(
        lambda: [c for c in stage.calls() if c["parent_call_id"] == parent["id"]], "a nested call"
    )
    assert [(call["summary"], call["status"]) for call in nested] == [("echo lint", "ok")]
    assert stage.watch_bar("script")["summary"].startswith("echo lint")


def test_a_subagent_is_linked_to_its_call_while_it_works(stage):
    task = {"task_name": "tests", "message": "Run the tests", "fork_turns": "all"}
    spawn = Call("spawn", "spawn_agent", task, namespace="collaboration")
    wait = Call("wait", "wait_agent", {"timeout_ms": 120_000}, namespace="collaboration")
    tests = Call("tests", "exec", script_of(stage.held("tests")))
    script = {"Check the shop": [[spawn], [wait], "Checked."], "Run the tests": [[tests], "They pass."]}
    start(stage, "gpt-6.3-astra", script)

    child = stage.call("tests")["session_id"]
    wait_for(lambda: stage.call("spawn")["child_session_id"] == child, "the link")
    stage.watch_bar("tests")
    wait_for(lambda: stage.call("spawn")["background"]["status"] == "ok", "the subagent's end")
