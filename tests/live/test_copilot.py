import json
import os
import signal

import pytest

from tests.live.installs import Install
from tests.live.models import Call, Failure, ThinkingChatModel
from tests.live.tour import Tour, run_of
from tests.support.server import wait_for

COPILOT = Install("@github/copilot@1.0.102")
INSTALLS = [COPILOT]

ASKS = "Do you want to run this command?"


def configure(stage, url):
    """Writes its settings, and returns its variables."""
    stage.write(".copilot/config.json", json.dumps({"trustedFolders": [str(stage.project)]}))
    provider = {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_MODEL": "scripted"}
    return {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false", **provider}


def set_up(stage, model):
    """Starts the model and runfall, and returns the agent's variables."""
    variables = configure(stage, stage.serve_model(model))
    stage.start_runfall("--copilot", stage.home / ".copilot")
    return variables


def command_line(*options):
    return [COPILOT.find("@github/copilot-linux-*/copilot"), *options]


def start(stage, script):
    """Runs the first prompt of `script` without the interface."""
    variables = set_up(stage, ThinkingChatModel(script))
    return stage.start_agent(*command_line("--allow-all", "-p", next(iter(script))), **variables)


@pytest.fixture
def tour(stage):
    model = ThinkingChatModel({})
    return Tour(stage, model, **set_up(stage, model))


def launch(tour, *options):
    tour.launch(*command_line(*options), ready="/ commands")


def bash(call_id, command, **more):
    return Call(call_id, "bash", {"command": command, "description": call_id, "initial_wait": 120, **more})


def task(call_id, prompt, mode):
    about = {"name": call_id, "description": prompt, "agent_type": "task"}
    return Call(call_id, "task", {**about, "prompt": prompt, "mode": mode})


def test_a_tour_of_what_it_can_do_is_read_as_it_happened(stage, tour):
    launch(tour, "--allow-all")
    run_calls_at_once(stage, tour)
    run_subagents(stage, tour)
    run_in_the_background(stage, tour)
    abort_and_fail(stage, tour)
    tour.enter("/rename Shop: it's checked")
    tour.enter("/compact")
    tour.see("Compaction completed")
    tour.enter("/exit")
    tour.see("Resume")

    launch(tour, "--continue")
    tour.enter("/allow-all off")
    tour.see("Manual Approval")
    approve_and_deny(stage, tour)
    patterns = ["session-state/*/events.jsonl", "session-state/*/workspace.yaml"]
    tour.record("copilot", stage.home / ".copilot", patterns, tour.session()["native_id"])


def run_calls_at_once(stage, tour):
    slow, quick = bash("slow", stage.held("slow")), bash("quick", stage.held("quick") + "; exit 3")
    missing = Call("missing", "view", {"path": str(stage.project / "missing.txt")})
    calls = {"slow": "ok", "quick": "error", "missing": "error"}
    tour.prompt("Check the shop", [[slow, quick, missing], "Checked."], calls)
    assert stage.watch_bar("quick", ends="error")["exit_code"] == 3
    stage.watch_bar("slow")
    tour.see("Checked.")


def run_subagents(stage, tour):
    for launch_id, name in (("near", "tests"), ("far", "lint")):
        steps = [[bash(name, stage.held(name))], "All is well."]
        tour.script_subagent(launch_id, f"Run the {name}", steps, {name: "ok"})
    launches = [task("near", "Run the tests", "sync"), task("far", "Run the lint", "background")]
    tour.prompt("Ask for help", [launches, "Asked.", "Both are done."], {"near": "ok", "far": "ok"})
    child = stage.call("tests")["session_id"]
    wait_for(lambda: stage.call("near")["child_session_id"] == child, "the link")
    stage.watch_bar("tests")
    tour.see("Asked.")
    stage.watch_bar("lint")
    tour.see("Both are done.")
    tour.runs[-1]["calls"] += run_of("", {own_call(tour): "ok"})["calls"]


def run_in_the_background(stage, tour):
    build = bash("build", stage.held("build") + "; exit 2", mode="async")
    tour.prompt("Build it meanwhile", [[build], "Started.", "The build failed."], {"build": "ok"})
    tour.see("Started.")
    stage.release("build")
    tour.see("The build failed.")
    tour.runs.append(run_of("", {own_call(tour): "ok"}))


def own_call(tour):
    """The id of the call that Copilot makes up to tell the model of background work that has ended."""
    return tour.model.last_request["messages"][-1]["tool_call_id"]


def abort_and_fail(stage, tour):
    tour.prompt("Wait for ever", [[bash("hang", stage.held("hang"))]], {"hang": "interrupted"})
    tour.see("until test -e hang.go")
    tour.press("Escape")
    tour.see("esc again")
    tour.press("Escape")
    tour.see_status("hang", "interrupted")
    steps = [Failure(503, "Overloaded"), [Call("list", "glob", {"pattern": "*"})], Failure(400, "Too odd")]
    tour.prompt("Try once more", steps, {"list": "ok"})
    tour.see_alert("failed")
    tour.press("!")
    tour.enter("echo mine")
    tour.see("Shell echo mine")


def approve_and_deny(stage, tour):
    steps = [[bash("approved", "touch shelf")], [bash("denied", "rm shelf")]]
    tour.prompt("Tidy up", steps, {"approved": "ok", "denied": "denied"})
    tour.see(ASKS)
    assert tour.see_alert("waiting")["call_id"] == stage.call("approved")["id"]
    tour.press("Enter")
    tour.see("│ rm shelf")
    tour.press("Escape")
    tour.see_status("denied", "denied")


def test_the_probe_sees_its_pane_its_command_and_its_death(stage, tour):
    launch(tour, "--allow-all")
    tour.prompt("Take a nap", [[bash("nap", "sleep 600")]], {"nap": "open"})

    os.kill(tour.see_probed("nap"), signal.SIGKILL)
    tour.see_alert("died")


def test_requests_that_keep_failing_raise_an_alert(stage, tour):
    launch(tour)
    tour.prompt("Keep trying", [Failure(429, "Slow down")] * 20, {})
    assert tour.see_alert("retrying")["text"].endswith("HTTP 429")
