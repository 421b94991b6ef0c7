import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from runfall.events import Presence
from runfall.source import LIVE
from runfall.tail.reader import Reader, Slice
from tests.tail.driver import Driver, Layout, append, records

NOBODY = 65534


def test_history_goes_newest_first_and_a_growing_file_goes_before_it(tmp_path):
    for n in (2, 1, 4, 3):
        append(tmp_path / f"p{n % 2}/{n}.jsonl", records(n), age_s=n * 100)
    driver = Driver(tmp_path)
    driver.poll()
    assert driver.read().events[0].key == "1"
    assert driver.source.pending() == pytest.approx(driver.now - 200_000, abs=60_000)
    append(tmp_path / "p0/4.jsonl", records(5))
    driver.poll()
    assert driver.source.pending() == LIVE
    assert driver.keys(0) == [4, 5, 2, 3]


def test_a_large_live_backlog_does_not_hold_up_another_session(tmp_path):
    big, small = append(tmp_path / "big.jsonl", b"", 9), append(tmp_path / "small.jsonl", b"", 9)
    driver = Driver(tmp_path)
    driver.keys()
    append(big, records(*range(10, 1000), text="x" * 1000))
    append(small, records(1))
    assert "small.jsonl" in [batch.stream for batch in driver.batches()][:2]


def test_a_restart_opens_no_unchanged_file(tmp_path):
    append(tmp_path / "a.jsonl", records(1), age_s=60)
    driver = Driver(tmp_path)
    driver.keys()
    assert driver.restart().source.indexing()
    assert driver.batches() == []
    status = driver.source.status()
    assert (status.state, status.formats, status.bytes_read) == ("ok", ["JSON Lines"], len(records(1)))


def test_a_format_that_only_the_records_tell_is_kept_across_a_restart(tmp_path):
    append(tmp_path / "a.jsonl", records(*range(200)), age_s=60)
    driver = Driver(tmp_path)
    driver.keys()
    driver.restart().keys()
    assert driver.source.status().formats == ["long"]


def test_a_checkpoint_that_cannot_be_used_means_reading_again(tmp_path):
    append(tmp_path / "a.jsonl", records(1))
    driver = Driver(tmp_path)
    for checkpoint in (b"\xc1", b"\x93\xc0\xc4\x01?\x90"):
        driver.checkpoints = {"a.jsonl": checkpoint}
        assert driver.restart().keys() == [1]


def test_only_what_was_there_before_an_upgrade_is_a_reread(tmp_path):
    file = append(tmp_path / "a.jsonl", records(1), age_s=60)
    driver = Driver(tmp_path).restart(reread=True)
    assert [batch.reread for batch in driver.batches()] == [True]
    append(file, records(2))
    append(tmp_path / "b.jsonl", records(3))
    assert [batch.reread for batch in driver.batches() if batch.events] == [False, False]


@pytest.mark.parametrize("follow", [True, False])
def test_a_root_may_come_late_vanish_and_come_back(tmp_path, follow):
    root = tmp_path / "home"
    driver = Driver(root, follow=follow)
    for n in (1, 2):
        assert driver.keys() == []
        assert (driver.source.status().state, driver.source.indexing()) == ("missing", False)
        append(root / "p/a.jsonl", records(n))
        assert driver.keys() == [n]
        shutil.rmtree(root)
    driver.keys()
    assert driver.checkpoints == {}


def test_a_root_that_is_absent_at_a_start_keeps_its_checkpoints(tmp_path):
    append(tmp_path / "home/a.jsonl", records(1), age_s=60)
    driver = Driver(tmp_path / "home")
    driver.keys()
    (tmp_path / "home").rename(tmp_path / "away")
    driver.restart().keys()
    (tmp_path / "away").rename(tmp_path / "home")
    assert driver.keys() == []
    assert driver.source.status().detail == "1 file."


def test_a_single_file_is_a_source(tmp_path):
    file = append(tmp_path / "a.jsonl", records(1))
    append(tmp_path / "b.jsonl", records(9))
    driver = Driver(file)
    assert driver.keys() == [1]
    append(file, records(2))
    assert driver.restart().keys() == [2]


def test_a_file_that_the_agent_does_not_write_is_refused_with_the_fix(tmp_path):
    driver = Driver(append(tmp_path / "notes.txt", b""))
    driver.keys()
    assert driver.source.status().state == "error"
    assert "home folder" in driver.source.status().fix


def test_links_are_followed_once_and_a_dangling_one_is_reported_until_mended(tmp_path):
    home = tmp_path / "home"
    append(home / "real/a.jsonl", records(1))
    append(home / "private/p.jsonl", records(9))
    append(tmp_path / "outside/b.jsonl", records(2))
    links = {
        "twin": "real",
        "real/loop": "..",
        "out": "../outside",
        "c.jsonl": "real/a.jsonl",
        "lost": "../later",
    }
    for name, target in links.items():
        (home / name).symlink_to(target)
    os.mkfifo(home / "pipe.jsonl")
    driver = Driver(home)
    assert sorted(driver.keys()) == [1, 2]
    assert [problem.where for problem in driver.source.status().problems] == [str(home / "lost")]
    assert "Docker" in driver.source.status().fix
    append(tmp_path / "later/d.jsonl", records(3))
    assert driver.keys_within(25) == [3]
    assert driver.source.status().state == "ok"


def test_a_root_link_that_is_pointed_elsewhere_is_followed(tmp_path):
    driver = Driver(tmp_path / "link")
    for n in (1, 2):
        append(tmp_path / f"{n}/a.jsonl", records(n))
        (tmp_path / "new").symlink_to(str(n))
        (tmp_path / "new").rename(tmp_path / "link")
        assert driver.keys() == [n]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_is_read_and_can_be_shown(tmp_path):
    append(tmp_path / os.fsdecode(b"caf\xe9/\xff.jsonl"), records(1) + b"junk\n", age_s=60)
    driver = Driver(tmp_path)
    assert driver.keys() == [1]
    assert driver.restart().keys() == []
    assert list(driver.checkpoints) == ["caf%E9/%FF.jsonl"]
    assert driver.source.status().problems[0].where.endswith(r"caf\xe9/\xff.jsonl:2")


@contextmanager
def not_root():
    """Root reads anything, so it acts as nobody for a while."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize(
    ("locked", "state", "found"), [(".", "error", []), ("p", "warning", [1]), ("p/b.jsonl", "warning", [1])]
)
def test_what_cannot_be_read_is_reported_and_read_once_it_can_be(locked, state, found):
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        home.chmod(0o755)
        append(home / "a.jsonl", records(1), age_s=60)
        append(home / "p/b.jsonl", records(2), age_s=60)
        (home / locked).chmod(0)
        driver = Driver(home)
        with not_root():
            assert driver.keys() == found
            status = driver.source.status()
        assert (status.state, driver.source.indexing()) == (state, False)
        assert f"Cannot read {home / locked}. runfall has no permission" in status.detail
        assert ("--user 0:" if os.geteuid() == 0 else "permission to read") in status.fix
        (home / locked).chmod(0o755)
        assert sorted(found + driver.keys_within(25)) == [1, 2]
        assert driver.source.status().state == "ok"


@pytest.mark.parametrize("jump_ms", [-(10**9), 10**9])
def test_a_clock_jump_neither_stalls_nor_repeats(tmp_path, jump_ms):
    file = append(tmp_path / "a.jsonl", records(1))
    driver = Driver(tmp_path)
    driver.keys()
    append(file, records(2))
    assert driver.keys(after_ms=jump_ms) == [2]
    assert driver.now < driver.source.poll(driver.now) <= driver.now + 500


class Pulse(Reader):
    """Is polled each second, fails while its file says so, and tells when its file is gone."""

    interval_ms = 1000

    def __init__(self, path):
        self.path, self.session = path, None

    def restore(self, saved):
        self.session = saved.decode()

    def poll(self, now):
        return True

    def read(self, now):
        self.session = str(int(self.path.read_text()))
        return Slice(
            events=[Presence(session=self.session, ts=now, state="busy")], saved=self.session.encode()
        )

    def gone(self, now):
        return [Presence(session=self.session, ts=now, state="gone")]


class PulseLayout(Layout):
    def reader(self, file, depth):
        return Pulse(file) if file.suffix == ".pid" else super().reader(file, depth)


def test_a_polled_reader_is_read_at_each_start_on_its_timer_and_when_its_file_goes(tmp_path):
    file = append(tmp_path / "a.pid", b"7", age_s=60)
    driver = Driver(tmp_path, PulseLayout())
    driver.now -= driver.now % 1000
    assert [len(driver.events(after_ms)) for after_ms in (0, 999, 1)] == [1, 0, 1]
    assert len(driver.restart().events()) == 1
    file.unlink()
    assert [(event.session, event.state) for event in driver.restart().events()] == [("7", "gone")]
    assert driver.checkpoints == {}


def test_a_reader_that_fails_stops_no_other_and_is_tried_again(tmp_path):
    file = append(tmp_path / "a.pid", b"seven")
    append(tmp_path / "b.jsonl", records(1))
    driver = Driver(tmp_path, PulseLayout())
    assert driver.keys() == [1]
    assert "ValueError" in driver.source.status().detail
    file.write_text("7")
    assert {event.session for event in driver.events()} == {"7"}
    assert driver.source.status().state == "ok"
