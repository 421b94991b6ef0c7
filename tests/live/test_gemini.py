import json
import os
import signal

import pytest

from tests.live.installs import Install
from tests.live.models import SUMMARY, Call, Failure, GeminiModel
from tests.live.tour import Tour
from tests.support.server import wait_for

GEMINI = Install("@google/gemini-cli@0.72.0")
INSTALLS = [GEMINI]

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}
SHELL = "run_shell_command__"  # Gemini CLI puts a tool's name before each id that does not start with it


def configure(stage, url):
    """Writes its settings, and returns its variables."""
    stage.write(".gemini/settings.json", json.dumps(SETTINGS))
    return {"GEMINI_API_KEY": "scripted", "GOOGLE_GEMINI_BASE_URL": url}


def set_up(stage, model):
    """Starts the model and runfall, and returns the agent's variables."""
    variables = configure(stage, stage.serve_model(model))
    stage.start_runfall("--gemini", stage.home / ".gemini")
    return variables


def command_line(*options):
    return [GEMINI.find(".bin/gemini"), "--model", "gemini-2.5-pro", *options]


def start(stage, script):
    """Runs the first prompt of `script` without the interface."""
    variables = set_up(stage, GeminiModel(script))
    return stage.start_agent(*command_line("--yolo", "-p", next(iter(script))), **variables)


@pytest.fixture
def tour(stage):
    model = GeminiModel({})
    return Tour(stage, model, **set_up(stage, model))


def launch(tour, *options):
    tour.launch(*command_line(*options), ready="Type your message")


def shell(name, command, **more):
    return Call(name, "run_shell_command", {"command": command, **more})


def test_a_tour_of_what_it_can_do_is_read_as_it_happened(stage, tour):
    launch(tour, "--yolo")
    run_calls_at_once(stage, tour)
    run_a_subagent(stage, tour)
    abort_and_fail(stage, tour)
    tour.enter("/compress")
    tour.see("compressed")
    tour.enter("/quit")

    launch(tour)  # a new session has the one before it summed up
    wait_for(lambda: tour.session()["title"] == SUMMARY, "the title")
    tour.enter("/quit")

    resume(stage, tour)
    approve_and_deny(stage, tour)
    tour.record("gemini", stage.home / ".gemini", ["tmp/*/chats/**/*.jsonl"], tour.session()["native_id"])


def resume(stage, tour):
    """Its prompt is ready before the session has been taken up, so this waits for the line that says so."""

    def times_opened():
        chats = stage.home.glob(".gemini/tmp/*/chats/*.jsonl")
        return sum(chat.read_text().count('"$set":{"sessionId"') for chat in chats)

    before = times_opened()
    launch(tour, "--resume", tour.session()["native_id"])
    wait_for(lambda: times_opened() > before, "the session to be resumed")


def run_calls_at_once(stage, tour):
    slow, quick = shell("slow", stage.held(f"{SHELL}slow")), shell("quick", "echo no; exit 3")
    missing = Call("missing", "read_file", {"file_path": "missing.txt"})
    calls = {f"{SHELL}slow": "ok", f"{SHELL}quick": "error", "read_file__missing": "error"}
    tour.prompt("Check the shop", [[slow, quick, missing], "Checked."], calls)
    stage.watch_bar(f"{SHELL}slow")
    tour.see("Checked.")


def run_a_subagent(stage, tour):
    answer = Call("answer", "complete_task", {"result": {"response": "Pass."}})
    steps = [[shell("tests", stage.held(f"{SHELL}tests"))], [answer]]
    calls = {f"{SHELL}tests": "ok", "complete_task__answer": "ok"}
    tour.script_subagent("invoke_agent__help", "Run the tests", steps, calls)
    launching = Call("help", "invoke_agent", {"agent_name": "generalist", "prompt": "Run the tests"})
    build = shell("build", "sleep 1", is_background=True)
    calls = {"invoke_agent__help": "ok", f"{SHELL}build": "ok"}
    tour.prompt("Ask for help", [[launching], [build], "Asked."], calls)
    child = stage.call(f"{SHELL}tests")["session_id"]
    wait_for(lambda: stage.call("invoke_agent__help")["child_session_id"] == child, "the link")
    stage.watch_bar(f"{SHELL}tests")
    tour.see("Asked.")


def abort_and_fail(stage, tour):
    tour.prompt("Wait for ever", [[shell("hang", stage.held("hang"))]], {f"{SHELL}hang": "interrupted"})
    tour.see("until test -e hang.go")
    tour.press("Escape")
    tour.see_status(f"{SHELL}hang", "interrupted")
    steps = [Failure(503, "Overloaded"), [Call("list", "glob", {"pattern": "*"})], Failure(400, "Too odd")]
    tour.prompt("Try once more", steps, {"glob__list": "ok"})
    tour.see_alert("failed")
    tour.press("!")
    tour.see("shell mode enabled")
    tour.enter("echo mine")
    tour.see("✓  Shell Command")
    tour.press("Escape")
    tour.see("Type your message")


def approve_and_deny(stage, tour):
    steps = [[shell("approved", "touch shelf; sleep 2")], [shell("denied", "rm shelf")]]
    tour.prompt("Tidy up", steps, {f"{SHELL}approved": "ok", f"{SHELL}denied": "denied"})
    tour.see("Allow once")
    assert tour.see_alert("waiting")["call_id"] == stage.call(f"{SHELL}approved")["id"]
    tour.press("Enter")
    tour.see("│ rm shelf")
    tour.press("Escape")
    tour.see_status(f"{SHELL}denied", "denied")


def test_the_probe_sees_its_pane_its_command_and_its_death(stage, tour):
    launch(tour, "--yolo")
    tour.prompt("Take a nap", [[shell("nap", "sleep 600")]], {f"{SHELL}nap": "open"})

    os.kill(tour.see_probed(f"{SHELL}nap"), signal.SIGKILL)
    tour.see_alert("died")


def test_the_probe_follows_a_background_command_to_its_end(stage, tour):
    launch(tour, "--yolo")
    build = shell("build", "sleep 1; echo compiling; " + stage.held("build"), is_background=True)
    tour.prompt("Build it meanwhile", [[build], "Started."], {f"{SHELL}build": "ok"})

    wait_for(lambda: (stage.call(f"{SHELL}build")["progress"] or {}).get("last_line") == "compiling")
    stage.release("build")
    tour.see_alert("finished")
