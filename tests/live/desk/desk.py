"""An interactive agent in one of several tmux panes, with runfall watching it."""

import json
import os
import shutil
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.live.terminal import Terminal
from tests.outputs.conftest import Inbox
from tests.support.panes import Panes
from tests.support.server import wait_for

STUCK_AFTER = 6  # seconds: three of the probe's samples
REPLY = "All done."


class Desk:
    def __init__(self, stage, agent):
        self.stage, self.agent = stage, agent
        self.model = agent.model({})
        self.scene = None  # its name is also the id of its call
        self._earlier_alerts = set()
        shutil.copy(Path(__file__).with_name("work.py"), stage.project)
        self._command, self._variables = agent.set_up(stage, stage.serve_model(self.model))
        self._inbox = stage.cleanup.enter_context(Inbox())
        threading.Thread(target=self._inbox.serve_forever, daemon=True).start()
        stage.cleanup.callback(self._inbox.shutdown)
        stage.runfall_options = [
            "--notify",
            f"json://{self._inbox.address}/hook",
            "--notify-on",
            "finished,failed",
        ]
        stage.start_runfall(*agent.sources(stage), "--stuck-after", f"{STUCK_AFTER}s")
        self._feed = stage.cleanup.enter_context(stage.server.subscribe())
        stage.cleanup.callback(self._kill_leftovers)
        stage.panes = stage.cleanup.enter_context(Panes())
        stage.panes.tmux("set-option", "-g", "default-size", "130x45")
        self.terminal = self.launch()

    def launch(self):
        pane = self.stage.start_agent(*self._command, **self._variables).tmux_pane
        terminal = Terminal(self.stage.panes.tmux, pane)
        terminal.see(self.agent.ready)
        return terminal

    def begin(self, scene):
        self.scene = scene
        self._earlier_alerts = {alert["id"] for alert in self._all_alerts()}

    def prompt(self, *steps, terminal=None):
        """Types the scene's prompt. The model answers with `steps`, and then with its last reply."""
        self.script(*steps)
        (terminal or self.terminal).enter(f"Play {self.scene} now")

    def script(self, *steps):
        self.model.steps[f"Play {self.scene} now"] = [*steps, REPLY]

    def run(self, kind, pipe="", how=None):
        """Has the agent run `work.py`, and waits until that has begun."""
        command = f"python3 work.py {kind} {self.scene}{pipe}"
        self.prompt([(how or self.agent.shell)(self.scene, command)])
        self.see_work(self.scene)

    def see_work(self, name):
        wait_for(lambda: self._work_pid(name), "the command to begin")

    def end_work(self, name=None):
        name = name or self.scene
        if pid := self._work_pid(name):
            (self.stage.project / f"{name}.pid").unlink()
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

    def call(self):
        """Gemini CLI puts the tool's name before a call's id."""

        def rows():
            return [row for row in self.stage.calls() if row["native_id"].split("__")[-1] == self.scene]

        (row,) = self.until(rows, "the call")
        return row

    def session(self):
        return self.stage.server.get(f"/api/sessions/{self.call()['session_id']}")

    def progress(self):
        return self.call()["progress"] or {}

    def alerts(self):
        """All that were raised in this scene, also those that have ended."""
        return [alert for alert in self._all_alerts() if alert["id"] not in self._earlier_alerts]

    def in_force(self, kind):
        return [alert for alert in self.alerts() if alert["kind"] == kind and not alert["end_ts"]]

    def see_alert(self, kind, text=""):
        (alert,) = self.until(lambda: self.in_force(kind), f"a {kind} alert")
        assert text in alert["text"]
        return alert

    def see_one_notification(self, text):
        def posts():
            return [body for _, _, body in self._inbox.posts if text in json.loads(body)["message"]]

        self.until(posts, "the notification")
        time.sleep(3)
        assert len(posts()) == 1

    def see_activity(self, activity):
        self.until(lambda: self.progress().get("activity") == activity, f"the call to be {activity}")

    def outlast_patience(self):
        """Lets the time pass in which a false `stuck` would come."""
        time.sleep(STUCK_AFTER + 3)

    def until(self, condition, what):
        """As `wait_for`, but slower, as polling runfall takes the processor from the agent."""
        return wait_for(lambda: condition() or time.sleep(0.25), what)

    def _all_alerts(self):
        """The feed also has those that came and went between two looks."""
        with suppress(TimeoutError):
            while True:
                self._feed.apply(json.loads(self._feed.socket.recv(timeout=0.05)))
        return self._feed.rows["alerts"].values()

    def _work_pid(self, name):
        file = self.stage.project / f"{name}.pid"
        return file.exists() and int(file.read_text() or 0)

    def _kill_leftovers(self):
        """A daemon outlives its terminal. It is known by this desk's home."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == str(self.stage.home):
                    process.kill()
