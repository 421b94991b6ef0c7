"""The scenes. Each plays one prompt to its end, and returns the kinds of alert that it must raise."""

import fcntl
import os
import signal
import subprocess
import time

from playwright.sync_api import expect

from tests.live.desk.agents import QUESTION
from tests.live.desk.desk import REPLY
from tests.live.models import Failure
from tests.support.server import DEADLINE, runfall_command

RETRYING_AFTER = 30  # seconds


def finish(desk):
    assert not desk.in_force("finished")
    desk.end_work()
    desk.see_alert("finished", REPLY)
    assert [alert["kind"] for alert in desk.alerts() if not alert["end_ts"]] == ["finished"]


def printing(desk):
    desk.run("printing")
    if desk.agent.shows_output:
        first = desk.until(lambda: desk.progress().get("last_line"), "output")
        desk.until(lambda: desk.progress()["last_line"] != first, "more output")
        assert desk.progress()["last_line"].endswith("passed")
    desk.outlast_patience()
    finish(desk)
    return ["finished"]


def busy(desk):
    desk.run("busy")
    desk.outlast_patience()
    desk.see_activity("busy")
    finish(desk)
    return ["finished"]


def piped(desk):
    desk.run("printing", pipe=" | tail -5")
    desk.outlast_patience()
    desk.see_activity("sleeping")
    finish(desk)
    return ["finished"]


def lock(desk):
    with (desk.stage.project / "work.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        desk.run("lock")
        alert = desk.see_alert("stuck", "behind a lock")
        assert f"({os.getpid()})" in alert["text"]
        page = desk.stage.page
        page.goto(desk.stage.server.url)
        expect(page.get_by_text("behind a lock").first).to_be_visible(timeout=DEADLINE * 1000)
        desk.stage.screenshot("board")
        page.goto("about:blank")
        finish(desk)
    return ["stuck", "finished"]


def stdin(desk):
    desk.run("stdin")
    if not desk.agent.gives_stdin:
        desk.see_alert("finished")
        return ["finished"]
    desk.see_alert("stuck", "waiting for input")
    finish(desk)
    return ["stuck", "finished"]


def foreground(desk):
    desk.run("server")
    desk.see_alert("stuck", "listening (port ")
    finish(desk)
    return ["stuck", "finished"]


def background(desk):
    desk.run("server", how=desk.agent.background)
    desk.see_activity("listening")
    desk.see_alert("finished", REPLY)
    desk.outlast_patience()
    assert [alert["kind"] for alert in desk.alerts()] == ["finished"]
    desk.end_work()
    status = "ok" if desk.agent.records_background_end else "interrupted"
    desk.until(lambda: desk.call()["background"]["status"] == status, f"the server to end as {status}")
    if not desk.agent.wakes:
        return ["finished"]
    desk.until(lambda: len(desk.alerts()) > 1, "the reply to the server's end")
    return ["finished", "finished"]


def meanwhile(desk):
    """Background work ends well while the agent is in another call, and cannot be told."""
    first = desk.agent.background(desk.scene, f"python3 work.py printing {desk.scene}")
    desk.prompt([first], [desk.agent.shell("other", "python3 work.py printing other")])
    try:
        desk.see_work("other")
        desk.see_activity("sleeping")
        desk.end_work()
        desk.until(lambda: desk.call()["background"]["status"] != "open", "the work to end")
        assert desk.call()["background"]["status"] == desk.agent.ends_meanwhile_as
    finally:
        desk.end_work("other")
    desk.see_alert("finished")
    assert desk.call()["background"]["status"] == "ok"
    return ["finished"]


def approval(desk):
    with desk.agent.approver(desk.terminal) as approve:
        desk.prompt([desk.agent.guarded(desk.scene, "touch shelf")])
        return wait_and_answer(desk, "touch shelf", approve)


def question(desk):
    desk.prompt([desk.agent.question(desk.scene)])
    return wait_and_answer(desk, QUESTION, lambda: desk.terminal.accept("Pears"))


def wait_and_answer(desk, subject, answer):
    desk.see_alert("waiting")
    desk.outlast_patience()
    assert desk.see_alert("waiting", subject)["call_id"] == desk.call()["id"]
    assert desk.session()["state"] == "waiting"
    answer()
    desk.see_alert("finished", REPLY)
    desk.until(lambda: not desk.in_force("waiting"), "the wait to end")
    assert desk.call()["status"] == "ok"
    assert subject in desk.alerts()[0]["text"]
    return ["waiting", "finished"]


def long_run(desk):
    """Only a run of 30 s is worth a notification. Codex yields after 30 s, so it takes two commands."""
    names = (desk.scene, "other")
    desk.prompt(
        *([desk.agent.shell(name, f"python3 work.py printing {name}")] for name in names), "Took long."
    )
    for name in names:
        desk.see_work(name)
        time.sleep(16)
        desk.end_work(name)
    desk.see_one_notification("Finished: Took long.")
    return ["finished"]


def rate_limit(desk):
    desk.prompt(*[Failure(429, "Too many requests")] * 100)
    if desk.agent.after_429 == "failed":
        desk.see_alert("failed", "429")
        return ["failed"]
    if desk.agent.after_429:
        desk.see_alert("retrying")
    else:
        time.sleep(RETRYING_AFTER + 3)
    if desk.agent.records_reply_start:
        with desk.model.stalled():
            desk.script()
            desk.until(lambda: not desk.in_force("retrying"), "the alert to end as the reply begins")
    else:
        desk.script()
    desk.see_alert("finished", REPLY)
    return ["retrying", "finished"] if desk.agent.after_429 else ["finished"]


def fatal(desk):
    desk.prompt(*[Failure(400, "No such model")] * 100)
    desk.see_alert("failed", "No such model")
    desk.see_one_notification("No such model")
    return ["failed"]


def jump(desk):
    """A second instance works in the same folder, so only its process tells the two apart."""
    first = desk.stage.server.get("/api/sessions")["sessions"][0]
    twin = desk.launch()
    command = f"python3 work.py printing {desk.scene}"
    desk.prompt([desk.agent.shell(desk.scene, command)], terminal=twin)
    desk.see_activity("sleeping")
    for session, terminal in ((desk.session(), twin), (first, desk.terminal)):
        before = desk.stage.panes.front()
        jumped = subprocess.run(runfall_command("jump", session["id"], "--url", desk.stage.server.url))
        outcome = (0, terminal.pane) if desk.agent.has_pane else (1, before)
        assert (jumped.returncode, desk.stage.panes.front()) == outcome
    finish(desk)
    return ["finished"]


def death(desk):
    desk.run("printing")
    desk.see_activity("sleeping")
    if not desk.agent.has_process:
        desk.agent.gateway.stop(signal.SIGKILL)
        desk.until(lambda: desk.session()["unreachable"], "the lane to stop")
        desk.outlast_patience()
        assert desk.session()["state"] == "stale"
        return []
    os.kill(desk.session()["process"]["pid"], signal.SIGKILL)
    desk.see_alert("died", "work.py printing")
    assert desk.call()["status"] == "interrupted"
    return ["died"]


# In the order of play, each with the attribute of an adapter that it needs.
SCENES = {
    printing: "shell",
    busy: "shell",
    piped: "shell",
    lock: "shell",
    stdin: "shell",
    foreground: "shell",
    background: "background",
    meanwhile: "records_background_end",
    approval: "approver",
    question: "question",
    long_run: "shell",
    rate_limit: "model",
    fatal: "model",
    jump: "has_process",
    death: "shell",
}
