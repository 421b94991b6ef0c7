import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from runfall.agents.claude_code import processes
from runfall.clock import wall_clock
from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from tests.agents.claude_code.recordings import AGENT, all_calls
from tests.support.pipeline import Pipeline

HOUR_MS = 3_600_000


class Scene:
    """A session with an open call, and real processes that write status files for it."""

    def __init__(self, folder):
        self.folder = folder / "home" / "sessions"
        self.started = wall_clock()
        self.writer = ClaudeCodeWriter(folder / "home", cwd="/shop", title="Shop")
        self.writer.prompt("Build it", at=self.started + 1)
        self.writer.call(Shell("make"), at=self.started + 2)
        self.folder.mkdir(exist_ok=True)
        for made_up in self.folder.iterdir():
            made_up.unlink()
        self.pipeline = Pipeline.of(folder / "data", AGENT, folder / "home", now=self.started + 10)
        self.processes = []

    def launch(self, status="busy", **fields):
        process = subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE)
        self.processes.append(process)
        self.say(process, status, **fields)
        return process

    def say(self, process, status, **fields):
        claim = {"pid": process.pid, "sessionId": self.writer.native_id, "startedAt": self.started}
        if sys.platform == "linux":
            claim["procStart"] = Path(f"/proc/{process.pid}/stat").read_text().split()[21]
            claim["pidDomain"] = processes.own_domain()
        claim |= {"status": status, "statusUpdatedAt": self.pipeline.now, **fields}
        self.file_of(process).write_text(json.dumps(claim))

    def file_of(self, process):
        return self.folder / f"{process.pid}.json"

    def look(self, after_ms=10_000):
        """The session's state and its call's status, once any grace has passed."""
        sessions = self.pipeline.drain().drain(self.pipeline.now + after_ms).export()
        return sessions[0]["state"], all_calls(sessions)[0]["status"]


def kill(process):
    process.kill()
    process.communicate()


@pytest.fixture
def scene(tmp_path):
    scene = Scene(tmp_path)
    yield scene
    scene.pipeline.close()
    for process in scene.processes:
        if process.returncode is None:
            kill(process)


def test_a_process_that_we_see_keeps_its_session_from_going_stale_across_a_restart(scene):
    scene.launch()
    assert scene.look(after_ms=5 * HOUR_MS) == ("working", "open")
    scene.pipeline.restart()
    assert scene.look(after_ms=5 * HOUR_MS) == ("working", "open")


def test_a_killed_process_interrupts_its_call(scene):
    process = scene.launch()
    scene.look()
    kill(process)
    assert scene.look() == ("idle", "interrupted")


def test_a_pid_that_another_process_has_taken_is_dead(scene):
    scene.launch(procStart="1", startedAt=scene.started - HOUR_MS)
    assert scene.look() == ("idle", "interrupted")


def test_a_process_of_another_machine_is_believed_but_is_no_sign_of_life(scene):
    kill(scene.launch("waiting", waitingFor="permission prompt", pidDomain="elsewhere:pid:[7]"))
    assert scene.look() == ("waiting", "open")
    assert scene.look(after_ms=5 * HOUR_MS) == ("stale", "open")


def test_a_file_deleted_while_runfall_was_down_ends_the_wait(scene):
    process = scene.launch("waiting", waitingFor="permission prompt")
    assert scene.look() == ("waiting", "open")
    scene.file_of(process).unlink()
    scene.pipeline.restart()
    assert scene.look() == ("idle", "interrupted")


def test_an_open_menu_is_not_waiting(scene):
    scene.launch("waiting", waitingFor="dialog open")
    assert scene.look() == ("working", "open")


def test_a_file_caught_empty_changes_nothing(scene):
    process = scene.launch("waiting", waitingFor="input needed")
    scene.look()
    scene.file_of(process).write_text("")
    assert scene.look() == ("waiting", "open")


def test_the_file_of_a_dead_process_does_not_end_the_work_of_the_one_that_resumed(scene):
    kill(scene.launch("waiting", waitingFor="permission prompt", startedAt=scene.started - 1))
    scene.launch()
    assert scene.look() == ("working", "open")


def test_of_two_live_processes_the_one_that_waits_speaks_until_it_leaves(scene):
    asking, _ = scene.launch("waiting", waitingFor="permission prompt"), scene.launch()
    assert scene.look() == ("waiting", "open")
    scene.file_of(asking).unlink()
    assert scene.look() == ("working", "open")


def test_a_process_that_moves_to_another_session_leaves_this_one(scene):
    process = scene.launch()
    scene.look()
    scene.say(process, "busy", sessionId="after-clear")
    assert scene.look() == ("idle", "interrupted")


def test_without_proc_a_process_is_known_by_its_start_time(scene):
    process, now = scene.launch(), int(time.time() * 1000)
    assert processes.started_by(process.pid, now) is True
    assert processes.started_by(process.pid, now - HOUR_MS) is False
    kill(process)
    assert processes.started_by(process.pid, now) is False


@pytest.mark.parametrize("is_watched", [True, False])
def test_only_a_death_that_was_watched_raises_an_alert(scene, is_watched):
    process = scene.launch()
    scene.look(after_ms=1000)
    kill(process)
    if not is_watched:
        scene.pipeline.restart()
    scene.pipeline.drain(scene.pipeline.now + 1000)
    assert scene.look() == ("idle", "interrupted")
    assert [alert.kind for alert in scene.pipeline.alerts()] == (["died"] if is_watched else [])
