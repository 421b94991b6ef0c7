"""Finding an agent's process, and noticing its end."""

import os
import shutil
import time
from dataclasses import replace

import psutil
import pytest

from runfall.agents import installed
from runfall.clock import wall_clock
from runfall.events import TurnEnded
from runfall.probe import linux
from runfall.processes import ByFolder, ByPidFile, ProcessSpec
from tests.probe.desk import ClaudeCode, Codex, Copilot, Gemini, OpenCode1, OpenCode2, kill_group
from tests.support.server import wait_for


def process(desk, field, session="main"):
    return (desk.session(session)["process"] or {}).get(field)


def run_status(desk, session="main"):
    return desk.session(session)["runs"][0]["status"]


@pytest.fixture
def sees_all(monkeypatch):
    """Tests may run in a container or not, so they say which it is."""
    return lambda answer: monkeypatch.setattr(linux, "sees_all_processes", lambda: answer)


@pytest.mark.parametrize("imitation", [ClaudeCode, Codex, Copilot, Gemini, OpenCode1])
def test_an_agent_shows_its_terminal_and_is_alive_at_its_prompt_until_it_exits(desk, imitation):
    terminal = os.openpty()
    for each in terminal:
        desk.cleanup.callback(os.close, each)
    agent = imitation(desk, terminal=terminal[1]).prompt().tell(TurnEnded)
    seen = [process(desk.look(12), each) for each in ("pid", "alive", "tty", "tmux_pane", "tmux_socket")]
    assert seen == [agent.pid, True, os.ttyname(terminal[1]), "%4", "/run/a,b/tmux.sock"]
    assert process(desk.restart().look(1), "alive") is True
    agent.kill()
    assert process(desk.look(8), "alive") is False
    assert [alert.kind for alert in desk.alerts()] == ["finished"]


def test_of_an_agent_that_has_started_itself_again_the_child_is_shown(desk):
    launcher = Gemini(desk)
    child = launcher.do("run", "exec -a gemini sleep 600", {})
    desk.cleanup.callback(kill_group, child)
    wait_for(lambda: psutil.Process(child).cmdline()[:1] == ["gemini"])
    launcher.prompt()
    assert process(desk.look(1), "pid") == child


@pytest.mark.parametrize("start", [lambda desk: Codex(desk, "app-server"), OpenCode2])
def test_a_daemon_has_no_pane(desk, start):
    agent = start(desk).prompt()
    assert (process(desk.look(1), "pid"), process(desk, "tmux_pane")) == (agent.pid, None)


def test_a_session_that_its_process_has_left_is_not_alive(desk):
    agent = Codex(desk).prompt().tell(TurnEnded)
    assert process(desk.look(1), "alive")
    agent.do("close", agent.lock)
    assert process(desk.look(8), "alive") is False


@pytest.mark.parametrize("imitation", [Codex, OpenCode1, OpenCode2])
def test_a_kill_is_known_within_five_seconds_and_the_orphan_is_followed_to_its_end(desk, imitation):
    agent = imitation(desk).prompt()
    pid = agent.run("a", "sleep 600")
    desk.until(lambda: desk.call("a")["progress"])
    agent.kill()
    killed_ts = desk.now
    (alert,) = desk.look(4).alerts()
    assert (alert.kind, process(desk, "alive"), run_status(desk)) == ("died", False, "interrupted")
    assert f"left its command running (pid {pid})" in alert.text
    assert desk.session()["runs"][0]["end_ts"] >= killed_ts
    kill_group(pid)
    desk.until(lambda: "left its command" not in desk.texts()[0])


def test_an_agent_that_exits_just_before_its_last_record_is_read_has_not_died(desk):
    agent = Codex(desk).prompt()
    desk.look(2)
    ended_ts = wall_clock()
    agent.kill()
    assert desk.look(1).texts() == []
    agent.tell(TurnEnded, ts=ended_ts)
    assert [alert.kind for alert in desk.look(5).alerts()] == ["finished"]


@pytest.mark.parametrize("imitation", [Codex, OpenCode1])
def test_a_run_from_before_its_process_began_is_over(desk, imitation):
    imitation(desk).prompt(ts=wall_clock() - 60_000)
    assert (run_status(desk.look(1)), desk.texts()) == ("interrupted", [])


@pytest.mark.parametrize("imitation", [Codex, OpenCode1])
@pytest.mark.parametrize(("is_host", "status"), [(True, "interrupted"), (False, "open")])
def test_a_process_never_seen_is_gone_only_where_all_can_be_seen(desk, imitation, sees_all, is_host, status):
    sees_all(is_host)
    agent = imitation(desk)
    agent.kill()
    agent.prompt(ts=wall_clock() + 1)
    assert (run_status(desk.look(5)), desk.texts()) == (status, [])


@pytest.mark.parametrize("imitation", [Codex, OpenCode1])
def test_files_that_were_copied_here_say_nothing_of_their_process(desk, imitation, sees_all):
    sees_all(True)
    agent, ts = imitation(desk), wall_clock()
    agent.kill()
    time.sleep(0.05)  # file times are coarse
    shutil.copytree(desk.home.rename(desk.folder / "elsewhere"), desk.home)
    agent.prompt(ts=ts)
    assert run_status(desk.look(5)) == "open"


@pytest.mark.parametrize(("namespace", "status"), [(linux.namespace(), "interrupted"), ("another", "open")])
def test_a_death_while_runfall_was_down_is_known_only_from_where_it_watched(
    desk, sees_all, monkeypatch, namespace, status
):
    sees_all(False)
    agent = Codex(desk).prompt()
    assert process(desk.look(1), "alive")
    agent.kill()
    monkeypatch.setattr(linux, "namespace", lambda: namespace)
    assert (run_status(desk.restart().look(5)), desk.texts()) == (status, [])


def test_each_session_has_the_process_in_its_folder(desk):
    (other := desk.folder / "other").mkdir()
    first, second = OpenCode1(desk).prompt(), OpenCode1(desk, session="other", folder=other).prompt()
    assert [process(desk.look(1), "pid", name) for name in ("main", "other")] == [first.pid, second.pid]
    second.kill()
    assert [run_status(desk.look(4), name) for name in ("main", "other")] == ["open", "interrupted"]


def test_of_two_processes_in_one_folder_the_one_that_runs_a_call_has_the_session(desk):
    OpenCode1(desk, session="other")
    agent = OpenCode1(desk).prompt()
    assert desk.look(2).session()["process"] is None
    agent.run("a", "sleep 600")
    assert desk.until(lambda: process(desk, "pid")) == agent.pid


def test_nothing_waits_once_one_of_two_possible_processes_has_gone(desk):
    OpenCode1(desk, session="other")
    agent = OpenCode1(desk).prompt().ask("a", "make")
    desk.look(1)
    agent.kill()
    assert (desk.look(10).texts(), desk.session()["process"]) == ([], None)


def test_an_agent_can_be_found_by_its_folder_alone(desk, monkeypatch):
    spec = ProcessSpec(agent=ByFolder(lambda arguments: arguments[1].endswith("codex")))
    desk.agents["codex"] = replace(installed()["codex"], processes=spec)
    agent = Codex(desk.restart())
    monkeypatch.setattr(psutil, "pids", lambda: [os.getpid(), agent.pid])  # the others are not the test's
    assert process(agent.prompt().desk.look(1), "pid") == agent.pid


@pytest.mark.parametrize(("age", "is_found"), [(0, True), (60, False)])
def test_a_pid_file_that_is_older_than_the_process_names_another(desk, age, is_found):
    def pids(home, _session):
        return [(int(file.stem), file) for file in home.glob("*.pid")]

    desk.agents["codex"] = replace(installed()["codex"], processes=ProcessSpec(agent=ByPidFile(pids)))
    agent = Codex(desk.restart())
    (file := desk.home / f"{agent.pid}.pid").touch()
    os.utime(file, (time.time() - age,) * 2)
    assert (process(agent.prompt().desk.look(1), "pid") == agent.pid) is is_found
