"""The driver's clock barely moves here, so what is found is owed to the watch and not to the poller."""

import errno
import itertools
import os
import shutil
import sys
import threading

import pytest

from runfall.mounts import are_local
from runfall.tail import watcher, watches
from runfall.tail.poller import TICK_MS
from runfall.tail.timers import IDLE_MS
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


def test_an_append_wakes_the_ingester(home, driver, woken):
    driver.keys()
    append_until_heard(driver, home / "p/a.jsonl")
    wait_for(woken.is_set)


def old_session_among_many(home):
    """On none of the poller's short lists."""
    for n in range(600):
        append(home / f"p/{n}.jsonl", b"", age_s=1000 + n)
    return home / "p/599.jsonl"


@pytest.mark.parametrize("watches_before", [0, 1])
def test_an_old_session_that_grows_while_a_watch_is_being_made_is_found(
    home, driver, monkeypatch, watches_before
):
    old, real_watch = old_session_among_many(home), watches.watch
    made, heard, indexed = [], set(), threading.Event()

    def watch(paths, stop):
        indexed.wait()
        if len(made) == watches_before:
            append(old, records(1))
        made.append(paths)
        for changes in real_watch(paths, stop):
            yield changes
            heard.add(len(made))

    monkeypatch.setattr(watches, "watch", watch)
    found = driver.keys()
    indexed.set()
    if watches_before:
        wait_for(lambda: 1 in heard)
        driver.keys()
        (home / "another").mkdir()  # it needs a watch, so all are made again
        found += driver.keys()
    wait_for(lambda: watches_before + 1 in heard)
    assert found + driver.keys() == [1]


def test_an_old_session_that_grows_amid_a_flood_of_events_is_found(home, driver, monkeypatch):
    old = old_session_among_many(home)
    standing, flood, told = threading.Event(), threading.Event(), threading.Event()

    def watch(paths, stop):
        yield []
        standing.set()
        flood.wait()
        yield [watches.Change(str(old), False)]
        yield [watches.Change(f"{home}/{n}.tmp", False) for n in range(5000)]
        told.set()
        stop.wait()

    monkeypatch.setattr(watches, "watch", watch)
    driver.keys()
    wait_for(standing.is_set)
    driver.keys()
    append(old, records(1))
    flood.set()
    wait_for(told.is_set)
    assert driver.keys() == [1]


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


def test_a_watch_limit_is_reported_while_polling_carries_on(home, driver, monkeypatch):
    def refuse(paths, stop):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(watches, "watch", refuse)
    driver.keys()
    wait_for(lambda: "watch limit reached" in driver.source.status().detail)
    append(home / "p/a.jsonl", records(1))
    assert driver.keys() == [1]


def is_resting(driver):
    """Whether the source asks for no poll before the next slow tick. It moves the clock to such a tick."""
    driver.keys(after_ms=IDLE_MS - driver.now % IDLE_MS)
    return driver.source.poll(driver.now) == driver.now + IDLE_MS


@pytest.fixture
def trusted(home, monkeypatch):
    monkeypatch.setattr(watches, "watch", watches.watch_with_inotify)
    if not watches.HAS_INOTIFY or not are_local([str(home)]):
        pytest.skip("only inotify on a local disk is trusted")


def test_ticks_slow_down_under_a_watch_and_pass_over_what_it_covers(trusted, home, driver, monkeypatch):
    for n in range(600):
        append(home / f"p{n % 300}/{n}.jsonl", b"", age_s=200_000 + n)
    wait_for(lambda: is_resting(driver))
    looked_at, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda path, **options: looked_at.append(path) or stat(path, **options))
    assert all(is_resting(driver) for _ in range(10))
    assert 0 < len(looked_at) < 200
    append_until_heard(driver, home / "p299/599.jsonl")


def test_ticks_stay_fast_on_a_mount_that_another_machine_can_write(home, driver, monkeypatch):
    monkeypatch.setattr(watcher, "are_local", lambda paths: False)
    driver.keys()
    append_until_heard(driver, home / "p/a.jsonl")
    assert not any(is_resting(driver) for _ in range(5))


def test_a_write_that_brings_no_event_is_found_and_makes_ticks_fast_again(trusted, home, driver):
    (elsewhere := home.with_name("elsewhere")).hardlink_to(home / "p/a.jsonl")
    wait_for(lambda: is_resting(driver))
    append(elsewhere, records(1))
    assert driver.keys(after_ms=IDLE_MS) == [1]
    append(elsewhere, records(2))
    assert driver.keys(after_ms=TICK_MS) == [2]
    assert not is_resting(driver)


def test_the_target_of_a_link_is_watched(home, driver):
    target = append(home.with_name("elsewhere.jsonl"), b"")
    (home / "p/link.jsonl").symlink_to(target)
    driver.keys()
    append_until_heard(driver, target)


def test_the_proc_file_system_is_not_a_local_disk(trusted, home):
    assert not are_local([str(home), "/proc/self"])
