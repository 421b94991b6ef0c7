"""Sleep, a clock that jumps, and folders that are hard to read."""

import ctypes
import os
import signal
import sys

import pytest

from tests.faults.homes import DAY_MS, NAMES, Homes, assert_catches_up, sessions, statuses
from tests.support.server import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it takes Linux's signals, modes and names")

SHIFTED_CLOCK = """
import os, time
real = time.time_ns
time.time_ns = lambda: real() + int(os.readlink(os.environ["CLOCK_SHIFT_MS"])) * 1_000_000
time.time = lambda: time.time_ns() / 1e9
"""
PR_CAPBSET_DROP, CAPABILITIES_TO_READ_ANYTHING = 24, (1, 2)


def test_sleep_and_clock_jumps_either_way_stall_and_repeat_nothing(homes, tmp_path):
    def shift_clock(ms):
        (tmp_path / "next").symlink_to(str(ms))
        (tmp_path / "next").replace(tmp_path / "shift")

    shift_clock(0)
    (tmp_path / "sitecustomize.py").write_text(SHIFTED_CLOCK)
    homes.turn("work")
    with homes.server(env={"PYTHONPATH": str(tmp_path), "CLOCK_SHIFT_MS": str(tmp_path / "shift")}) as server:
        for shift in (DAY_MS, DAY_MS - 59_000, -DAY_MS // 2):
            server.wait_indexed().process.send_signal(signal.SIGSTOP)
            homes.begin("work", f"At {shift}")
            shift_clock(shift)
            server.process.send_signal(signal.SIGCONT)
            homes.end("work")
            assert_catches_up(server, homes.clean_contents())
        assert {each["state"] for each in statuses(server).values()} == {"ok"}


def obey_modes_even_as_root():
    for capability in CAPABILITIES_TO_READ_ANYTHING if os.getuid() == 0 else ():
        assert ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, capability) == 0


def test_unreadable_folders_are_reported_and_read_once_they_can_be(homes):
    homes.turn("work")
    locked = [homes.paths["opencode"], *(writer.path.parent for writer in homes.writers("work").values())]
    for folder in locked:
        folder.chmod(0)
    server = homes.server()
    server.before_exec = obey_modes_even_as_root
    with server:
        found = statuses(server.wait_indexed())
        for name in NAMES:
            assert found[name]["state"] in ("warning", "error")
            assert found[name]["fix"]
            wait_for(lambda name=name: found[name]["detail"] in server.output)
        assert sessions(server) == []

        for folder in locked:
            folder.chmod(0o700)
        assert_catches_up(server, homes.clean_contents())
        wait_for(lambda: {each["state"] for each in statuses(server).values()} == {"ok"})


def test_homes_and_a_store_whose_names_are_not_utf8_work(tmp_path):
    with Homes(tmp_path / os.fsdecode(b"caf\xe9")) as homes:
        homes.turn("before")
        with homes.server() as server:
            assert all("caf\\xe9" in each["location"] for each in statuses(server.wait_indexed()).values())
            homes.turn("after")
            assert_catches_up(server, homes.clean_contents())
            server.stop()
            (server.data_dir / "runfall.db").write_text("spoiled" * 100)
            assert "caf\\xe9" in statuses(server.start())["store"]["detail"]
