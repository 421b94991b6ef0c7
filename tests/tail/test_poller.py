"""With no file events at all, in a history that is far larger than what one tick looks at."""

import math
import os
import time

import pytest

from runfall.health import Health
from runfall.tail.poller import TICK_MS, StatPoller
from runfall.tail.tree import Tree
from tests.tail.driver import Driver, Layout, append, records

FILES = 2000


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    home = tmp_path_factory.mktemp("history")
    for n in range(FILES):
        append(home / f"projects/p{n % 20}/{n}.jsonl", b"", age_s=1000 + n)
    for n in range(FILES - 100, FILES):
        (home / f"projects/p{n % 20}/{n}/helpers").mkdir(parents=True)
    for folder, _, _ in os.walk(home):
        os.utime(folder, (time.time() - 9000,) * 2)
    driver = Driver(home)
    driver.keys()
    return home, driver


def test_an_append_to_a_recent_session_and_a_new_session_show_in_one_tick(history):
    home, driver = history
    append(home / "projects/p3/3.jsonl", records(1))
    append(home / "projects/p19/new.jsonl", records(2))
    append(home / "projects/new/new.jsonl", records(3))
    assert sorted(driver.keys()) == [1, 2, 3]
    assert TICK_MS < 500


def test_an_old_session_is_found_in_a_round_and_is_then_followed_with_its_folder(history):
    home, driver = history
    append(home / "projects/p10/1950.jsonl", records(1))
    assert driver.keys_within(130) == [1]
    append(home / "projects/p10/1950.jsonl", records(2))
    append(home / "projects/p10/1950/helpers/a.jsonl", records(3))
    assert sorted(driver.keys()) == [2, 3]


def test_a_tick_looks_at_a_bounded_number_of_files_and_a_poll_between_ticks_at_none(history, monkeypatch):
    _, driver = history
    looked_at, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda path, **options: looked_at.append(path) or stat(path, **options))
    driver.poll()
    assert 0 < len(looked_at) < 300
    looked_at.clear()
    driver.poll(after_ms=1)
    assert looked_at == []


@pytest.mark.parametrize(("is_watched", "files", "ticks"), [(False, 90, 1), (True, 10, 1), (True, 90, 5)])
def test_under_a_watch_many_files_that_are_days_old_take_turns(tmp_path, is_watched, files, ticks):
    paths = [tmp_path / f"{n}.jsonl" for n in range(files)]
    for path in paths:
        append(path, b"", age_s=3 * 86_400)
    append(tmp_path / "recent.jsonl", b"", age_s=3600)
    now, changed = int(time.time() * 1000), []
    tree = Tree(tmp_path, Layout(), Health("", ""), lambda node: changed.append(node.path))
    tree.check_root(now)
    tree.list_for(math.inf, now)
    poller = StatPoller(tree)
    poller.seed()
    for path in (*paths, tmp_path / "recent.jsonl"):
        append(path, records(1))
    found_in_tick = {}
    for tick in range(1, 9):
        changed.clear()
        poller.tick(now + tick * TICK_MS, is_watched=is_watched)
        found_in_tick = dict.fromkeys(changed, tick) | found_in_tick
    assert found_in_tick[str(tmp_path / "recent.jsonl")] == 1
    assert max(found_in_tick[str(path)] for path in paths) == ticks
