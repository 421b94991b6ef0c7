import signal
import subprocess
import sys

import pytest

from runfall.backoff import Backoff
from runfall.lifecycle import MAX_REBUILDS, Lifecycle
from runfall.store import CorruptionError, NoRoomError, Store, StoreError
from tests.support.server import scratch_environment


@pytest.fixture
def lifecycle(tmp_path):
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield Lifecycle(tmp_path)
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def failures(monkeypatch):
    """What the next attempts to open the store raise. No backoff is waited for."""
    errors, open_store = [], Store.open

    def open_or_fail(data_dir):
        if errors:
            raise errors.pop(0)
        return open_store(data_dir)

    monkeypatch.setattr(Store, "open", open_or_fail)
    monkeypatch.setattr(Backoff, "next_delay", lambda _: 0)
    return errors


def never(*_):
    pytest.fail("this should not have run")


def test_corruption_that_keeps_coming_back_does_not_fill_the_disk_with_copies(lifecycle, tmp_path):
    def service(store, stop):
        restarts = []
        stop.on_set(lambda: restarts.append(True))
        store.note_failure(CorruptionError("again"))
        if not restarts:
            lifecycle.exit()

    lifecycle.run(service, never)
    assert len(list(tmp_path.glob("*corrupt*.db"))) == MAX_REBUILDS


def test_one_fallback_lasts_through_all_attempts_that_find_no_room(lifecycle, failures):
    failures += [NoRoomError("Full.") for _ in range(4)]
    ran = []

    def fallback(failure, _fix, stop):
        ran.append(failure)
        stop.wait()

    def service(store, _stop):
        ran.append(store.path.name)
        lifecycle.exit()

    lifecycle.run(service, fallback)
    assert (ran, failures) == (["Full.", "runfall.db"], [])


def test_another_failure_ends_the_wait_for_room(lifecycle, failures):
    failures += [NoRoomError("Full."), StoreError("Too new.")]
    with pytest.raises(StoreError, match="Too new"):
        lifecycle.run(never, lambda _failure, _fix, stop: stop.wait())


def test_it_can_exit_while_it_waits_for_room(lifecycle, failures, monkeypatch):
    monkeypatch.setattr(Backoff, "next_delay", lambda _: 3600)
    failures += [NoRoomError("Full."), StoreError("It tried again.")]
    lifecycle.run(never, lambda *_: lifecycle.exit())
    assert len(failures) == 1


def test_progress_that_the_store_logs_while_it_opens_shows_on_the_terminal(tmp_path):
    program = """
import logging
from runfall.cli import main
from runfall.store import Store, StoreError

def open_store(_):
    logging.getLogger("runfall.store.format1").info("Half done.")
    raise StoreError("Stopped.")

Store.open = open_store
main(["--port", "0", "--no-open"])
"""
    environment = scratch_environment(tmp_path)
    result = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=False
    )
    assert result.stderr == "runfall: Half done.\nError: Stopped.\n"
