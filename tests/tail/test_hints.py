"""The driver's clock stands still here, so nothing is swept and only file events can tell."""

import errno
import itertools
import os
import shutil
import sys
import threading

import pytest

from runfall.tail import watches
from tests.support.server import wait_for
from tests.tail.driver import Driver, append, records


@pytest.fixture(autouse=True, params=sorted({watches.watch.__name__, "watch_with_watchfiles"}))
def each_way_to_watch(request, monkeypatch):
    monkeypatch.setattr(watches, "watch", getattr(watches, request.param))


@pytest.fixture
def home(tmp_path):
    append(tmp_path / "home/p/a.jsonl", b"", age_s=60)
    return tmp_path / "home"


@pytest.fixture
def woken():
    return threading.Event()


@pytest.fixture
def driver(home, woken):
    driver = Driver(home, file_events=True, wake=woken.set)
    yield driver
    driver.source.close()


def append_until_heard(driver, file):
    """The watch starts on its own thread, so the first appends may go unheard."""
    numbers = itertools.count()
    wait_for(lambda: append(file, records(next(numbers))) and driver.keys(after_ms=0))


def test_an_append_wakes_the_monitor(home, driver, woken):
    driver.keys()
    append_until_heard(driver, home / "p/a.jsonl")
    wait_for(woken.is_set)


def test_a_root_made_anew_is_watched_anew(home, driver):
    driver.keys()
    append_until_heard(driver, home / "p/a.jsonl")
    shutil.rmtree(home)
    driver.keys()
    append(home / "p/a.jsonl", b"")
    driver.keys()
    for _ in range(3):
        append_until_heard(driver, home / "p/a.jsonl")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_the_watch_outlives_a_name_that_is_not_utf8(home, driver):
    driver.keys()
    append_until_heard(driver, home / "p/a.jsonl")
    append(home / os.fsdecode(b"p/\xff.txt"), b"x")
    for _ in range(3):
        append_until_heard(driver, home / "p/a.jsonl")


def test_a_watch_limit_is_reported_while_the_sweep_carries_on(home, driver, monkeypatch):
    def refuse(paths, stop):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(watches, "watch", refuse)
    driver.keys()
    wait_for(lambda: "watch limit reached" in driver.source.status().detail)
    append(home / "p/a.jsonl", records(1))
    assert driver.keys() == [1]
