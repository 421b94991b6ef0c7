import json
from dataclasses import dataclass

import pytest

from tests.live.installs import Install
from tests.live.models import Call, ChatModel
from tests.live.stage import wait_for


@dataclass(frozen=True)
class Release:
    """2.x renamed the binary's package and the tools."""

    install: Install
    binary: str
    shell_tool: str = "bash"
    subagent_tool: str = "task"
    agent_field: str = "subagent_type"
    options: tuple[str, ...] = ()

    def shell(self, call_id, command):
        return Call(call_id, self.shell_tool, {"command": command, "description": "Run a command"})

    def subagent(self, call_id, prompt):
        task = {"description": "Test the shop", "prompt": prompt, self.agent_field: "general"}
        return Call(call_id, self.subagent_tool, task)

    def start(self, stage, script):
        configure(stage, stage.serve_model(ChatModel(script)))
        stage.start_runfall("--opencode", stage.home / ".local/share/opencode")
        return stage.start_agent(
            self.install.find(self.binary), "run", *self.options, next(iter(script)), **OFFLINE
        )


RELEASES = {
    "1.19": Release(Install("opencode-ai@1.19.5"), "opencode-linux-*/bin/opencode"),
    "2.2": Release(
        Install("@opencode/cli@2.2.5"),
        "@opencode/cli-linux-*/bin/opencode",
        shell_tool="shell",
        subagent_tool="subagent",
        agent_field="agent",
        options=("--standalone",),  # or its background service outlives the test
    ),
}
INSTALLS = [release.install for release in RELEASES.values()]

MODEL = {"tool_call": True, "limit": {"context": 200_000, "output": 8000}}
CONFIG = {
    "model": "scripted/one",
    "enabled_providers": ["scripted"],
    "share": "disabled",
    "lsp": False,
    "formatter": False,
    "permission": {"bash": "allow"},
}
DISABLED = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE", "FREE_MODELS")
OFFLINE = {"npm_config_offline": "true", **{f"OPENCODE_DISABLE_{name}": "1" for name in DISABLED}}

pytestmark = pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES.keys())


def configure(stage, url, **settings):
    options = {"baseURL": f"{url}/v1", "apiKey": "dummy"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"one": MODEL}}
    config = {**CONFIG, "provider": {"scripted": provider}, **settings}
    stage.write(".config/opencode/opencode.json", json.dumps(config))
    (stage.home / ".config/opencode/node_modules").mkdir()  # spares a wait for a plugin install


def test_parallel_commands_each_close_at_their_own_end(stage, release):
    slow = release.shell("slow", stage.held("slow"))
    quick = release.shell("quick", stage.held("quick") + "; exit 3")
    release.start(stage, {"Check the shop": [[slow, quick], "Checked."]})

    assert stage.watch_bar("quick", ends="error")["exit_code"] == 3
    session = stage.watch_bar("slow")["session_id"]
    wait_for(lambda: stage.server.get(f"/api/sessions/{session}")["state"] == "idle", "the run's end")


def test_a_subagent_is_linked_to_its_call_while_it_works(stage, release):
    spawn = release.subagent("spawn", "Run the tests")
    tests = release.shell("tests", stage.held("tests"))
    release.start(stage, {"Check the shop": [[spawn], "Checked."], "Run the tests": [[tests], "They pass."]})

    child = stage.call("tests")["session_id"]
    wait_for(lambda: stage.call("spawn")["child_session_id"] == child, "the link")
    assert stage.call("spawn")["status"] == "open"
    stage.watch_bar("tests")
    wait_for(lambda: stage.call("spawn")["status"] == "ok", "the subagent's end")
