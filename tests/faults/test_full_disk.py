import sys

import pytest

from tests.faults.homes import assert_catches_up, sessions, statuses
from tests.support.disk import NO_BYTECODE, leave_room
from tests.support.server import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits another process")


def test_a_disk_that_fills_up_is_reported_and_reading_goes_on_once_there_is_room(homes):
    homes.turn("before")
    with homes.server(env=NO_BYTECODE) as server, server.wait_indexed().subscribe(status=1) as subscriber:
        leave_room(server.process.pid, False)
        homes.turn("meanwhile")
        trouble = wait_for(lambda: statuses(server).get("store"))
        assert (trouble["state"], "Make room" in trouble["fix"]) == ("error", True)
        subscriber.until(
            lambda: any(trouble in each.get("status", {}).get("sources", ()) for each in subscriber.frames)
        )
        assert len(sessions(server)) == 4
        homes.turn("meanwhile", "Again")

        leave_room(server.process.pid, True)
        assert_catches_up(server, homes.clean_contents())
        wait_for(lambda: "store" not in statuses(server))
        subscriber.until(lambda: len(subscriber.rows["sessions"]) == 8)
        assert (server.output.count("Make room"), server.output.count("takes writes again")) == (1, 1)


@pytest.mark.parametrize("has_run_before", [False, True])
def test_with_a_full_disk_at_the_start_it_says_so_and_waits_for_room(homes, has_run_before):
    homes.turn("before")
    server = homes.server(env=NO_BYTECODE)
    if has_run_before:
        with homes.pipeline(server.data_dir) as earlier:
            earlier.drain()
    server.before_exec = lambda: leave_room(0, False)
    with server:
        assert "Make room" in statuses(server)["store"]["detail"]
        assert "Make room" in server.output
        with server.subscribe(status=1) as subscriber:
            status = subscriber.receive()["status"]
        assert (status["indexing"], status["sources"][0]["state"], sessions(server)) == (True, "error", [])

        homes.turn("meanwhile")
        leave_room(server.process.pid, True)
        wait_for(lambda: "room again" in server.output and "store" not in statuses(server.wait_indexed()))
        assert_catches_up(server, homes.clean_contents())
        assert not list(server.data_dir.glob("*corrupt*"))
