"""Which process is a call's, and what it means that a call has none."""

import psutil
import pytest

from runfall.events import CallBegan, CallEnded, TurnEnded
from runfall.probe import table
from tests.probe.desk import ClaudeCode, Codex, Copilot, Gemini, OpenClaw, OpenCode1, OpenCode2, kill_group

ALL = [ClaudeCode, Codex, OpenCode1, OpenCode2]
WITHOUT_RECORDED_WAITS = [Codex, Gemini, OpenCode1, OpenCode2]
UNTIL_ORPHANED = "while kill -0 $PPID; do sleep 0.2; done"  # it has no group of its own to be ended by


def waits(desk):
    return desk.session()["runs"][0]["waits"]


def behind_a_lock(agent):
    agent.do("lock", agent.folder / "db.lock")
    return "cd . && flock db.lock true"


@pytest.mark.parametrize("imitation", [ClaudeCode, Codex, Copilot, Gemini, OpenCode1])
def test_the_commands_of_a_session_and_of_its_subagent_are_told_apart(desk, imitation):
    agent = imitation(desk).prompt().subagent("child")
    command = behind_a_lock(agent)
    agent.ask("a", "sleep 600").ask("b", command, session="child")
    agent.start("b", command, "child")
    agent.start("a", "sleep 600")
    desk.until(lambda: desk.progress("b", "activity", "child") == "lock")
    desk.until(lambda: desk.progress("a", "activity") == "sleeping")


@pytest.mark.parametrize("imitation", [ClaudeCode, OpenCode1])
def test_of_two_equal_commands_nothing_is_said(desk, imitation):
    agent = imitation(desk).prompt().ask("a", "sleep 600").ask("b", "sleep 600")
    agent.start("a", "sleep 600")
    desk.look(10)
    assert (desk.call("a")["progress"], desk.call("b")["progress"], desk.texts()) == (None, None, [])


def test_a_command_that_has_renamed_itself_is_tied_as_the_only_one(desk):
    OpenCode1(desk).prompt().run("a", "exec -a renamed sleep 600")
    desk.until(lambda: desk.progress("a", "activity") == "sleeping")


@pytest.mark.parametrize("imitation", WITHOUT_RECORDED_WAITS)
def test_a_command_with_no_process_waits_for_approval_until_it_has_one(desk, imitation):
    agent = imitation(desk).prompt().ask("a", "sleep 600").ask("b", "make")
    assert desk.look(2).texts() == []
    (alert,) = desk.look(3).alerts()
    assert (alert.kind, alert.ground, alert.call_id) == ("waiting", "observed", desk.call("a")["id"])
    desk.restart().look(2)
    agent.start("a", "sleep 600")
    desk.until(lambda: desk.session()["state"] == "working")
    assert desk.look(10).texts() == []
    assert [wait["end_ts"] for wait in waits(desk)] == [desk.call("a")["exec_ts"]]


@pytest.mark.parametrize("imitation", [ClaudeCode, Codex, OpenCode1])
def test_a_command_in_its_agents_process_group_is_found(desk, imitation):
    agent = imitation(desk).prompt()
    agent.do("share_group")
    agent.run("a", UNTIL_ORPHANED)
    desk.until(lambda: desk.progress("a", "activity"))
    assert desk.look(10).texts() == []


def test_a_helper_in_its_agents_process_group_is_no_command(desk):
    agent = OpenCode1(desk).prompt().ask("a", "make")
    agent.do("share_group")
    agent.start("helper", UNTIL_ORPHANED)
    assert [alert.kind for alert in desk.look(6).alerts()] == ["waiting"]


def test_a_queued_command_waits_only_from_when_its_turn_came(desk):
    agent = Codex(desk).prompt()
    agent.run("a", "sleep 600")
    queued_until = agent.ask("b", "make").desk.look(20).now
    agent.tell(CallEnded, "a", status="ok")
    assert desk.look(5).session()["state"] == "waiting"
    assert waits(desk)[0]["start_ts"] >= queued_until


def test_a_call_that_has_ended_unrecorded_in_a_running_batch_is_no_wait(desk):
    Gemini(desk).prompt().ask("a", "true").run("b", "sleep 600")
    desk.until(lambda: desk.progress("b", "activity") == "sleeping")
    assert desk.look(10).texts() == []


def test_an_edit_that_stays_open_is_an_inferred_wait(desk):
    agent = OpenCode1(desk).prompt().tell(CallBegan, "a", name="edit", input={})
    assert desk.look(10).texts() == []
    agent.tell(CallBegan, "a", name="edit", input={"filePath": "cart.py"})
    assert [(alert.kind, alert.ground) for alert in desk.look(7).alerts()] == [("waiting", "inferred")]


def test_nothing_waits_where_absence_proves_nothing(desk):
    ClaudeCode(desk, session="records its waits").prompt().ask("a", "make")
    Codex(desk, session="polls").prompt().tell(CallBegan, "a", name="write_stdin", input={"chars": ""})
    unseen = Codex(desk, session="unseen")
    unseen.lock.unlink()
    unseen.prompt().ask("a", "make")
    assert desk.look(10).texts() == []


def test_a_command_that_has_ended_does_not_wait_while_its_result_is_late(desk):
    pid = Codex(desk).prompt().run("a", "sleep 600")
    desk.until(lambda: desk.call("a")["progress"])
    kill_group(pid)
    desk.until(lambda: desk.progress("a", "activity") == "unknown")
    assert desk.look(10).texts() == []


def test_nothing_waits_while_history_is_being_read(desk):
    desk.indexing = True
    Codex(desk).prompt().ask("a", "make")
    assert desk.look(10).texts() == []


def test_a_command_that_a_gateways_helper_starts_is_followed(desk):
    agent = OpenClaw(desk).prompt()
    agent.run("a", behind_a_lock(agent))
    desk.until(lambda: desk.progress("a", "activity") == "lock")


def test_nothing_is_said_of_a_gateway_or_of_a_command_that_may_run_elsewhere(desk):
    agent = OpenClaw(desk).prompt().ask("a", "make")
    agent.start("other", "sleep 600")
    desk.look(10)
    agent.kill()
    session = desk.look(10).session()
    assert (session["state"], session["process"], desk.call("a")["progress"]) == ("working", None, None)
    assert desk.texts() == []


def test_a_scripts_command_waits_and_then_shows_while_it_runs(desk):
    agent = Codex(desk).prompt()
    agent.tell(CallBegan, "script", name="exec", input='await tools.exec_command({cmd: "sleep 600"})')
    assert desk.look(5).session()["state"] == "waiting"
    agent.start("exec-1", "sleep 600")
    desk.until(lambda: desk.session()["runs"][0]["call_count"] == 2)
    desk.until(lambda: desk.progress("exec-1", "activity") == "sleeping")
    nested = desk.call("exec-1")
    assert (nested["summary"], nested["parent_call_id"]) == ("sleep 600", desk.call("script")["id"])
    assert desk.session()["state"] == "working"


def test_a_script_waits_again_for_its_second_command(desk):
    agent = Codex(desk).prompt()
    agent.tell(CallBegan, "script", name="exec", input='await tools.exec_command({cmd: "sleep 600"});' * 2)
    assert desk.look(5).session()["state"] == "waiting"
    pid = agent.start("exec-1", "sleep 600")
    desk.until(lambda: desk.session()["runs"][0]["call_count"] == 2)
    kill_group(pid)
    desk.until(lambda: desk.progress("exec-1", "activity") in (None, "unknown"))
    agent.tell(CallEnded, "exec-1", ts=desk.now, status="ok")
    desk.until(lambda: desk.session()["state"] == "waiting")
    agent.start("exec-2", "sleep 600")
    desk.until(lambda: desk.session()["state"] == "working")
    assert len(desk.session()["runs"][0]["waits"]) == 2


def test_a_command_that_is_seen_before_its_script_is_not_given_to_the_one_before(desk):
    agent = Codex(desk).prompt().tell(CallBegan, "before", name="exec", input="lint()")
    desk.look(1)
    pid = agent.start("exec-1", "sleep 600")
    started_ts = table.started_ts(psutil.Process(pid))
    desk.drain(started_ts + 100)
    agent.tell(CallEnded, "before", status="ok")
    agent.tell(CallBegan, "own", ts=started_ts + 1500, name="exec", input='run("sleep 600")')
    desk.until(lambda: desk.session()["runs"][0]["call_count"] == 3)
    assert desk.call("exec-1")["parent_call_id"] == desk.call("own")["id"]


def test_a_process_whose_arguments_cannot_be_read_is_given_to_no_script(desk, monkeypatch):
    agent = Codex(desk).prompt().tell(CallBegan, "script", name="exec", input="lint()")
    desk.look(1)
    monkeypatch.setattr(table, "arguments", lambda process: [])
    agent.start("exec-1", "sleep 600")
    assert desk.look(3).session()["runs"][0]["call_count"] == 1


def test_a_command_that_outlives_its_script_is_one_piece_of_background_work(desk):
    agent = Codex(desk).prompt()
    command = behind_a_lock(agent)
    agent.tell(CallBegan, "script", name="exec", input=f'await tools.exec_command({{cmd: "{command}"}})')
    agent.tell(CallEnded, "script", status="ok", task="script")
    agent.tell(CallBegan, "poll", name="exec", input="await tools.write_stdin({})", polls="script")
    agent.start("exec-1", command)
    desk.until(lambda: desk.progress("script", "activity") == "lock")
    assert desk.look(6).call("exec-1")["background"]["status"] == "open"
    assert [alert.call_id for alert in desk.skip(60).alerts()] == [desk.call("script")["id"]]


@pytest.mark.parametrize("imitation", ALL)
def test_background_work_is_followed_and_ends_when_its_process_has_gone_untold(desk, imitation):
    agent = imitation(desk).prompt()
    pid = agent.run("a", behind_a_lock(agent))
    agent.tell(CallEnded, "a", status="ok", task="a").tell(TurnEnded)
    desk.until(lambda: desk.progress("a", "activity") == "lock")
    assert desk.look(10).call("a")["background"]["status"] == "open"
    kill_group(pid)
    desk.until(lambda: desk.call("a")["background"]["end_ts"])
    assert desk.call("a")["background"]["status"] == "interrupted"
