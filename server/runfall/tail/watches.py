"""The two backends for file events.

watchfiles works everywhere, but it polls for events on a timer, which costs either latency or idle CPU. On
Linux, blocking on inotify costs neither.
"""

import os
import socket
import sys
from collections.abc import Callable, Collection, Generator
from selectors import EVENT_READ, DefaultSelector
from threading import Event
from typing import NamedTuple

TIMEOUT_MS = 500  # a watch yields this often even if nothing happens
_DEBOUNCE_MS = 2  # writes this close together are reported as one


class Change(NamedTuple):
    path: str
    is_gone: bool


class Stop(Event):
    """An event that also interrupts a `select`: setting it makes `wake_r` readable."""

    def __init__(self) -> None:
        super().__init__()
        self.wake_r, self._wake_w = socket.socketpair()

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
        while not stop.is_set():
            is_ready = selector.select(TIMEOUT_MS / 1000) and not stop.wait(_DEBOUNCE_MS / 1000)
            events = inotify.read(timeout=0) if is_ready else []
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
        rust_timeout=TIMEOUT_MS,
        yield_on_timeout=True,
        force_polling=False,
        recursive=False,
    ):
        yield [Change(path, change == watchfiles.Change.deleted) for change, path in changes]


watch: Watch = watch_with_inotify if sys.platform == "linux" else watch_with_watchfiles
