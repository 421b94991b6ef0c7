"""Drives an interactive agent in tmux, and keeps what it wrote as a recording with its truth."""

import json
import os
import re
import shlex
import shutil
import subprocess

from runfall.testing import check_truth
from tests.live.installs import cache_folder
from tests.live.terminal import Terminal
from tests.support.server import wait_for

SHELL_PROMPT = "shell>"
RECORDED_HOME = "/home/dev"
LONGEST_TEXT = 300  # in a recording; what is longer is the agent's own instructions to its model


class Tour(Terminal):
    """The truth is what the test says it did, never what runfall read."""

    def __init__(self, stage, model, **variables):
        super().__init__(self._run_tmux, "%0")
        self.stage, self.model = stage, model
        self.runs = []
        self.subagents = {}  # by the id of the call that started each, its one run
        self._environment = {
            "HOME": str(stage.home),
            "TMPDIR": str(stage.home / "tmp"),
            "PATH": os.environ["PATH"],
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            **variables,
        }
        shell = f"env PS1={shlex.quote(SHELL_PROMPT)} bash --norc"
        self._tmux("new-session", "-d", "-x", "130", "-y", "45", "-c", stage.project, shell)
        stage.cleanup.callback(self._tmux, "kill-server")

    def launch(self, *command, ready):
        wait_for(lambda: self.screen().rstrip().endswith(SHELL_PROMPT), "the shell")
        self.enter("clear; " + shlex.join(map(str, command)), echo="clear")
        self.see(ready)

    def prompt(self, text, steps, calls):
        """Types a prompt that the model answers with `steps`. `calls` gives how each call must end."""
        self.stage.page.goto("about:blank")  # a session that is on screen has its news dismissed
        self.model.steps[text] = list(steps)
        self.runs.append(run_of(text, calls))
        self.enter(text)

    def script_subagent(self, call_id, prompt, steps, calls):
        self.model.steps[prompt] = list(steps)
        self.subagents[call_id] = run_of(prompt, calls)

    def session(self):
        """The row of the one top-level session that has runs."""
        rows = self.stage.server.get("/api/sessions")["sessions"]
        return next(row for row in rows if row["run_count"] and not row["parent_session_id"])

    def see_alert(self, kind):
        def raised():
            alerts = self.stage.server.get("/api/alerts")["alerts"]
            return next((alert for alert in alerts if alert["kind"] == kind and not alert["end_ts"]), None)

        return wait_for(raised, f"a {kind} alert")

    def see_status(self, call_id, status):
        wait_for(lambda: self.stage.call(call_id)["status"] == status, f"{call_id} to be {status}")

    def see_probed(self, call_id):
        """Waits until the probe has seen this call's command and the agent's pane. Returns the pid."""
        wait_for(lambda: (self.stage.call(call_id)["progress"] or {}).get("activity") in ("sleeping", "busy"))
        process = wait_for(lambda: self.session()["process"], "the agent's process")
        assert process["tmux_pane"] == self.pane
        return process["pid"]

    def record(self, agent, home, patterns, session_id):
        """Copies the files that match `patterns` to the cache's `recordings`, and checks the copy."""
        folder = cache_folder() / "recordings" / agent
        shutil.rmtree(folder, ignore_errors=True)
        for file in (file for pattern in patterns for file in home.glob(pattern)):
            copy = folder / self._anonymous(str(file.relative_to(home)))
            copy.parent.mkdir(parents=True, exist_ok=True)
            text = self._anonymous(file.read_text())
            copy.write_text(_shortened_lines(text) if file.suffix == ".jsonl" else text)
        (folder / "truth.json").write_text(json.dumps(self._truth(session_id), indent=1) + "\n")
        check_truth(agent, folder, folder / "truth.json")

    def _truth(self, session_id):
        for call in (call for run in self.runs for call in run["calls"] if call["id"] in self.subagents):
            call["child_session_id"] = f"inline:{call['id']}"
        children = [
            {"id": f"inline:{call_id}", "parent_id": session_id, "runs": [run]}
            for call_id, run in self.subagents.items()
        ]
        return {"sessions": [{"id": session_id, "parent_id": None, "runs": self.runs}, *children]}

    def _anonymous(self, text):
        """An agent may name a folder after a path, with hyphens for its slashes."""
        home = str(self.stage.home)
        text = text.replace(home, RECORDED_HOME).replace(str(cache_folder()), "/opt")
        return text.replace(re.sub("/", "-", home), RECORDED_HOME.replace("/", "-"))

    def _run_tmux(self, *arguments):
        command = ["tmux", "-S", self.stage.folder / "tmux", "-f", os.devnull, *arguments]
        return subprocess.run(
            command, env=self._environment, check=True, capture_output=True, text=True
        ).stdout


def run_of(prompt, calls):
    return {
        "prompt": prompt,
        "calls": [{"id": call_id, "status": status} for call_id, status in calls.items()],
    }


def _shortened_lines(text):
    records = (_shortened(json.loads(line)) for line in text.splitlines())
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def _shortened(value):
    if isinstance(value, dict):
        return {key: _shortened(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    is_long = (
        isinstance(value, str) and len(value) > LONGEST_TEXT and not value.startswith("<session_context>")
    )
    return "[left out]" if is_long else value
