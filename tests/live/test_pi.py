import json
import os
import signal

import pytest

from tests.live.installs import Install
from tests.live.models import Call, Failure, ThinkingChatModel
from tests.live.tour import Tour

PI = Install("@earendil-works/pi-coding-agent@1.10.0")
INSTALLS = [PI]

MODEL = {"id": "scripted", "cost": {"input": 1, "output": 5, "cacheRead": 0, "cacheWrite": 0}}


def configure(stage, url, **settings):
    """Writes its settings, and returns its variables."""
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "none", "models": [MODEL]}
    stage.write(".pi/agent/models.json", json.dumps({"providers": {"own": provider}}))
    stage.write(".pi/agent/settings.json", json.dumps(settings))
    return {"PI_OFFLINE": "1"}


def set_up(stage, model):
    """Starts the model and runfall, and returns the agent's variables."""
    variables = configure(stage, stage.serve_model(model), compaction={"keepRecentTokens": 1})
    stage.start_runfall("--pi", stage.home / ".pi/agent")
    return variables


def command_line(*options):
    return [PI.find(".bin/pi"), "--model", "own/scripted", *options]


def start(stage, script):
    """Runs the first prompt of `script` without the interface."""
    variables = set_up(stage, ThinkingChatModel(script))
    return stage.start_agent(*command_line("-p", next(iter(script))), **variables)


@pytest.fixture
def tour(stage):
    model = ThinkingChatModel({})
    return Tour(stage, model, **set_up(stage, model))


def launch(tour, *options):
    tour.launch(*command_line(*options), ready="(auto)")


def bash(call_id, command):
    return Call(call_id, "bash", {"command": command})


def test_a_tour_of_what_it_can_do_is_read_as_it_happened(stage, tour):
    launch(tour)
    run_calls_at_once(stage, tour)
    abort_and_fail(stage, tour)
    tour.enter("/name Shop check")
    tour.enter("/compact")
    tour.see("ompacted")
    tour.enter("/quit")
    tour.see("To resume")

    launch(tour, "--continue")
    take_a_prompt_back(tour)
    tour.record("pi", stage.home / ".pi/agent", ["sessions/*/*.jsonl"], tour.session()["native_id"])


def run_calls_at_once(stage, tour):
    slow, quick = bash("slow", stage.held("slow")), bash("quick", "echo no; exit 3")
    missing = Call("missing", "read", {"path": "missing.txt"})
    calls = {"slow": "ok", "quick": "error", "missing": "error"}
    tour.prompt("Check the shop", [[slow, quick, missing], "Checked."], calls)
    stage.watch_bar("slow")
    tour.see("Checked.")


def abort_and_fail(stage, tour):
    tour.prompt("Wait for ever", [[bash("hang", stage.held("hang"))]], {"hang": "interrupted"})
    tour.see("Elapsed")
    tour.press("Escape")
    tour.see_status("hang", "interrupted")
    steps = [Failure(503, "Overloaded"), [bash("list", "ls")], Failure(400, "Too odd")]
    tour.prompt("Try once more", steps, {"list": "ok"})
    tour.see_alert("failed")
    tour.enter("!echo mine")


def take_a_prompt_back(tour):
    tour.prompt("Sell pears", ["Sold."], {})
    tour.see("Sold.")
    tour.enter("/tree")
    tour.see("user: Sell pears")
    tour.press("Up", "Enter")
    tour.see("No summary")
    tour.press("Enter")
    tour.see("Navigated")
    tour.press("C-u")
    note = Call("note", "write", {"path": "shelf", "content": "apples"})
    tour.prompt("Tidy up", [[note], "Tidy."], {"note": "ok"})
    tour.see("Tidy.")


def test_the_probe_sees_its_pane_its_command_and_its_death(stage, tour):
    launch(tour)
    tour.prompt("Take a nap", [[bash("nap", "sleep 600")]], {"nap": "open"})

    os.kill(tour.see_probed("nap"), signal.SIGKILL)
    tour.see_alert("died")
