"""Where a real agent performs: a scratch home and project, with runfall and a browser watching."""

import os
import shlex
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.live.installs import cache_folder
from tests.support.server import DEADLINE, Server, wait_for


class Stage:
    """All that it starts is stopped through `cleanup`, an `ExitStack`."""

    def __init__(self, folder, page, cleanup):
        self.folder = folder
        self.page = page
        self.cleanup = cleanup
        self.home = folder / "home"
        self.project = self.home / "shop"
        self.project.mkdir(parents=True)
        (self.home / "tmp").mkdir()
        self.server = None
        self.runfall_options = []
        self.panes = None  # if set, agents start in a tmux window behind the others

    def write(self, path, text):
        """Put a file below the home folder."""
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)

    def serve_model(self, model):
        self.cleanup.callback(model.close)
        return model.url

    def start_runfall(self, *sources):
        self.server = self.cleanup.enter_context(Server(self.folder, *sources, *self.runfall_options))

    def start_agent(self, *command, **variables):
        """Its output goes to the test's own, so a failure shows it."""
        environment = {
            "HOME": self.home,
            "TMPDIR": self.home / "tmp",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
        }
        if self.panes:
            settings = [f"{name}={value}" for name, value in {**environment, **variables}.items()]
            return self.panes.add("new-window", "-c", self.project, command=["env", *settings, *command])
        process = subprocess.Popen(
            command,
            cwd=self.project,
            env={**environment, "PATH": os.environ["PATH"], **variables},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.cleanup.callback(kill_group, process)
        return process

    def held(self, call_id):
        """A shell command that runs until the test releases it, so that no test depends on timing."""
        return f"until test -e {shlex.quote(call_id)}.go; do sleep 0.1; done"

    def release(self, call_id):
        (self.project / f"{call_id}.go").touch()

    def calls(self):
        return [
            call
            for session in self.server.get("/api/sessions")["sessions"]
            for run in self.server.get(f"/api/sessions/{session['id']}/runs")["runs"]
            for call in run["tool_calls"]
        ]

    def call(self, call_id):
        """The row of the call that the model gave this id, once runfall has it."""
        rows = wait_for(lambda: [row for row in self.calls() if row["native_id"] == call_id], call_id)
        assert len(rows) == 1, f"{call_id} is shown {len(rows)} times"
        return rows[0]

    def watch_bar(self, call_id, ends="ok"):
        """See the bar of a `held` call open and grow, release it, and see it close. Returns its last row."""
        call = self.call(call_id)
        self.page.goto(f"{self.server.url}/#/sessions/{call['session_id']}/monitor")
        bar = self.page.locator(f'.bar[data-call-id="{call["id"]}"]').first
        expect(bar).to_have_attribute("data-status", "open", timeout=DEADLINE * 1000)
        widths = []  # it also shrinks, whenever the scale widens

        def has_grown():
            widths.append(bar.evaluate("bar => bar.getBoundingClientRect().width"))
            return widths[-1] > min(filter(None, widths), default=0) + 3

        wait_for(has_grown, f"the bar of {call_id} to grow")
        self.screenshot(f"{call_id}-open")
        self.release(call_id)
        expect(bar).to_have_attribute("data-status", ends, timeout=DEADLINE * 1000)
        self.screenshot(f"{call_id}-closed")
        return self.call(call_id)

    def screenshot(self, name):
        self.page.screenshot(path=cache_folder() / "screenshots" / f"{self.folder.name}-{name}.png")


@contextmanager
def open_stage(folder):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("Real agents run only where loopback is the only network. Use scripts/live.")
    with sync_playwright() as playwright, ExitStack() as cleanup:
        executable = os.environ.get("RUNFALL_TEST_BROWSER") or shutil.which("chromium")
        browser = cleanup.enter_context(playwright.chromium.launch(executable_path=executable))
        yield Stage(folder, browser.new_page(viewport={"width": 1400, "height": 900}), cleanup)


def kill_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
