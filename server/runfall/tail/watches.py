"""The two backends for file events.

watchfiles works everywhere, but it polls for events on a timer, which costs either latency or idle CPU. On
Linux, blocking on inotify costs neither.
"""

import os
import socket
import sys
import time
from collections.abc import Callable, Collection, Generator
from contextlib import suppress
from selectors import EVENT_READ, DefaultSelector
from threading import Event
from typing import NamedTuple

HAS_INOTIFY = sys.platform == "linux"

# A watch yields this often even if nothing happens.
_INOTIFY_TIMEOUT_SECONDS = 30
_WATCHFILES_TIMEOUT_MS = 500
_GATHER_SECONDS = 0.0005  # writes this close together are reported as one, and so share a transaction


class Change(NamedTuple):
    path: str
    is_gone: bool


class Stop(Event):
    """An event that also interrupts a `select`: setting it makes `wake_r` readable."""

    def __init__(self) -> None:
        super().__init__()
        self.wake_r, self._wake_w = socket.socketpair()
        self._wake_w.setblocking(False)

    def interrupt(self) -> None:
        """Has a watch on inotify yield now, without stopping it."""
        with suppress(OSError):  # it is stopped, or has many interruptions to read already
            self._wake_w.send(b"!")

    def set(self) -> None:
        super().set()
        self._wake_w.close()


Watch = Callable[[Collection[str], Stop], Generator[list[Change]]]


def watch_with_inotify(paths: Collection[str], stop: Stop) -> Generator[list[Change]]:
    from inotify_simple import INotify, flags

    gone = flags.DELETE | flags.DELETE_SELF | flags.MOVED_FROM | flags.MOVE_SELF
    wanted = gone | flags.CREATE | flags.MOVED_TO | flags.MODIFY | flags.ATTRIB
    with INotify() as inotify, DefaultSelector() as selector:
        watched = {inotify.add_watch(path, wanted): path for path in paths}
        selector.register(inotify, EVENT_READ)
        selector.register(stop.wake_r, EVENT_READ)
        yield []
        while not stop.is_set():
            if any(key.fileobj is stop.wake_r for key, _ in selector.select(_INOTIFY_TIMEOUT_SECONDS)):
                stop.wake_r.recv(4096)
            time.sleep(_GATHER_SECONDS)
            events = inotify.read(timeout=0)
            yield [
                Change(watched[event.wd] + (event.name and os.sep + event.name), bool(event.mask & gone))
                for event in events
                if event.wd in watched
            ]
            if any(event.mask & flags.Q_OVERFLOW for event in events):
                return  # events were dropped; the next watch begins with a full recheck


def watch_with_watchfiles(paths: Collection[str], stop: Stop) -> Generator[list[Change]]:
    import watchfiles

    for changes in watchfiles.watch(
        *paths,
        watch_filter=None,
        debounce=20,
        step=20,
        stop_event=stop,
        rust_timeout=_WATCHFILES_TIMEOUT_MS,
        yield_on_timeout=True,
        force_polling=False,
        recursive=False,
    ):
        yield [Change(path, change == watchfiles.Change.deleted) for change, path in changes]


watch: Watch = watch_with_inotify if HAS_INOTIFY else watch_with_watchfiles
