import itertools
import sys
from pathlib import Path

import pytest

from runfall.tail import watches


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has inotify")
def test_a_watch_ends_when_the_kernel_has_dropped_events(tmp_path):
    room = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    stop = watches.Stop()
    watch = watches.watch_with_inotify([str(tmp_path)], stop)
    next(watch)
    for n in range(room + 1):
        (tmp_path / str(n % 2)).touch()  # in turns, as the kernel merges equal neighbours
    left = list(itertools.islice(watch, 3))
    stop.set()
    stop.wake_r.close()
    assert len(left) == 1
