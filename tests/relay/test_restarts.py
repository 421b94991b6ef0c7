"""Every part in a process of its own, and each killed in the middle of the work."""

import json
import random
import signal
import sys
from contextlib import ExitStack

import pytest

from runfall.demo.writers.transcript import Shell
from runfall.relay.connection import STREAM
from tests.relay.machines import rows_in
from tests.support.broker import Broker, Forwarder
from tests.support.server import DEADLINE, Server, wait_for
from tests.support.stage import Stage


def test_the_dashboard_ends_with_exactly_the_forwarders_rows(tmp_path):
    noise = random.Random(1).randbytes(150_000).hex()  # many times the broker's limit, also when compressed
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(tmp_path, "max_payload: 16384"))
        broker.kill()  # either end may start first
        desk = stack.enter_context(Server(tmp_path, "--nats", broker.url))
        machines = [stack.enter_context(Forwarder(tmp_path / name, broker.url, name)) for name in ("a", "b")]
        writers = [machine.writer() for machine in machines]
        assert desk.wait_indexed().get("/api/status")["sources"][-1]["state"] == "connecting"

        def work():
            for writer in writers:
                writer.prompt("Build it")
                for nth in range(10):
                    writer.result(writer.call(Shell(f"make {nth}")), "ok" if nth else noise)
                writer.delegate("Look", "Look around").finish("Seen.")
                writer.finish("Built.")

        work()
        broker.start()
        for rounds, victim in enumerate((broker, machines[0], desk), 1):
            wait_for(lambda rounds=rounds: runs_on(desk) == [2 * rounds - 1] * 2)
            work()
            victim.kill()
            work()
            victim.start()
        wait_for(lambda: runs_on(desk) == [7, 7])

        def is_in_step(dashboard):
            sent = rows_in(machines[0].data_dir) | rows_in(machines[1].data_dir)
            return rows_in(dashboard.data_dir) == sent and sent

        sent = wait_for(lambda: is_in_step(desk))
        assert sum(row.get("text") == noise for row in sent.values()) == 14
        late = stack.enter_context(Server(tmp_path / "late", "--nats", broker.url))
        wait_for(lambda: is_in_step(late))
        # Counted, not listed: the broker lists a consumer that is just ending as null.
        wait_for(
            lambda: broker.ask(lambda jetstream: jetstream.stream_info(STREAM)).state.consumer_count == 2
        )
        assert [machine.stop() for machine in machines] == [0, 0]


def runs_on(dashboard):
    """Of each machine's session, once it is idle."""
    sessions = dashboard.get("/api/sessions", state="idle")["sessions"]
    return [session["run_count"] for session in sessions if not session["parent_session_id"]]


def test_a_call_on_another_machine_is_pushed_beside_the_dashboard_s_own(tmp_path):
    with (
        Broker(tmp_path) as broker,
        Forwarder(tmp_path / "ci", broker.url, "ci", "--no-bodies") as runner,
        Stage(tmp_path, "--nats", broker.url, "--name", "desk") as desk,
        desk.subscribe() as subscriber,
    ):
        desk.writer().prompt("Mine")
        writer = runner.writer()
        writer.prompt("Theirs")
        writer.call(Shell("make"))
        (call,) = subscriber.until(lambda: subscriber.rows["calls"]).values()
        subscriber.until(
            lambda: [each["state"] for each in subscriber.rows["sessions"].values()] == ["working"] * 2
        )
        assert desk.get(f"/api/calls/{call['id']}")["input"] is None
        assert [each["id"] for each in desk.get("/api/sessions", host="ci")["sessions"]] == [
            call["session_id"]
        ]
        assert len(desk.get("/api/sessions", host="desk")["sessions"]) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a device that is always full")
def test_a_forwarder_that_cannot_note_its_progress_blames_its_disk_and_goes_on(tmp_path):
    with Broker(tmp_path) as broker, Forwarder(tmp_path, broker.url, "laptop") as laptop:
        (note,) = wait_for(lambda: list(laptop.data_dir.glob("sent/*.json")))
        wait_for(lambda: json.loads(note.read_text())["stream"])
        note.with_suffix(".new").symlink_to("/dev/full")
        writer = laptop.writer()
        writer.prompt("Build it")
        laptop.wait_to_print("Make room on the disk")
        note.with_suffix(".new").unlink()
        writer.finish("Built.")
        with Server(tmp_path, "--nats", broker.url) as desk:
            wait_for(lambda: rows_in(desk.data_dir) == rows_in(laptop.data_dir) and runs_on(desk) == [1])
        assert "cannot be reached" not in laptop.output


def test_a_forwarder_that_is_stopped_sends_what_was_just_written_and_says_goodbye(tmp_path):
    with Broker(tmp_path) as broker:
        for job in ("a", "b", "c"):
            with Forwarder(tmp_path / job, broker.url, job) as runner:
                runner.process.send_signal(signal.SIGSTOP)  # so that it cannot read any of this in time
                writer = runner.writer()
                writer.prompt("Build it")
                writer.finish("Built.")
                runner.process.terminate()
                runner.process.send_signal(signal.SIGCONT)
                assert runner.process.wait(DEADLINE) == 0
        with Server(tmp_path, "--nats", broker.url) as desk:
            sessions = desk.wait_indexed().get("/api/sessions")["sessions"]
            sources = desk.get("/api/status")["sources"]
    assert [session["last_run_status"] for session in sessions] == ["ok"] * 3
    assert [source for source in sources if source["name"].startswith("host ")] == []


def test_the_troubles_of_a_forwarder_s_sources_show_on_the_dashboard(tmp_path):
    typo = tmp_path / "codx"
    with (
        Broker(tmp_path) as broker,
        Forwarder(tmp_path / "ci", broker.url, "ci", "--codex", typo) as runner,
        Server(tmp_path, "--nats", broker.url) as desk,
    ):

        def troubles():
            return [each for each in desk.get("/api/status")["sources"] if each["location"][:3] == "ci:"]

        (trouble,) = wait_for(troubles)
        assert (trouble["agent"], trouble["location"], trouble["state"]) == ("codex", f"ci:{typo}", "error")
        assert trouble["detail"].startswith("It does not exist.")
        runner.wait_to_print(f"{typo}: It does not exist.")
