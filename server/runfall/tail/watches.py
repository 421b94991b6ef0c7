"""The two ways to hear of file events.

watchfiles works everywhere, but it looks for events on a timer, so it is either late or never at rest. On
Linux we wait for the kernel instead, which is neither.
"""

import os
import socket
import sys
from collections.abc import Callable, Collection, Generator
from selectors import EVENT_READ, DefaultSelector
from threading import Event
from typing import NamedTuple

LOOK_UP_MS = 500  # a watch yields this often even if nothing happens
_GATHER_MS = 2  # writes this close together are told as one


class Change(NamedTuple):
    path: str
    is_gone: bool


class Stop(Event):
    """An event that can also end a wait for the kernel."""

    def __init__(self) -> None:
        super().__init__()
        self.bell, self._rope = socket.socketpair()

    def set(self) -> None:
        super().set()
        self._rope.close()


Watch = Callable[[Collection[str], Stop], Generator[list[Change]]]


def watch_with_inotify(paths: Collection[str], stop: Stop) -> Generator[list[Change]]:
    from inotify_simple import INotify, flags

    gone = flags.DELETE | flags.DELETE_SELF | flags.MOVED_FROM | flags.MOVE_SELF
    wanted = gone | flags.CREATE | flags.MOVED_TO | flags.MODIFY | flags.ATTRIB
    with INotify() as inotify, DefaultSelector() as selector:
        watched = {inotify.add_watch(path, wanted): path for path in paths}
        selector.register(inotify, EVENT_READ)
        selector.register(stop.bell, EVENT_READ)
        while not stop.is_set():
            heard = selector.select(LOOK_UP_MS / 1000) and not stop.wait(_GATHER_MS / 1000)
            events = inotify.read(timeout=0) if heard else []
            yield [
                Change(watched[event.wd] + (event.name and os.sep + event.name), bool(event.mask & gone))
                for event in events
                if event.wd in watched
            ]
            if any(event.mask & flags.Q_OVERFLOW for event in events):
                return  # some were dropped, which is made up for when the next watch begins


def watch_with_watchfiles(paths: Collection[str], stop: Stop) -> Generator[list[Change]]:
    import watchfiles

    for changes in watchfiles.watch(
        *paths,
        watch_filter=None,
        debounce=20,
        step=20,
        stop_event=stop,
        rust_timeout=LOOK_UP_MS,
        yield_on_timeout=True,
        force_polling=False,
        recursive=False,
    ):
        yield [Change(path, change == watchfiles.Change.deleted) for change, path in changes]


watch: Watch = watch_with_inotify if sys.platform == "linux" else watch_with_watchfiles
