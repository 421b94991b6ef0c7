"""The server's life as rounds on one socket: another begins when its store must be opened anew."""

import logging
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import NamedTuple

from runfall.store import NoRoomError, Store

EXIT_SECONDS = 1.5
RETRY_SECONDS = 1.0
SWITCH_SECONDS = 0.0002
ROOM_BYTES = 2**20  # enough for a new store
MOST_SET_ASIDE = 3  # after that the fault is the disk's or ours, and more copies would only fill it

log = logging.getLogger(__name__)


class Round(NamedTuple):
    store: Store
    is_stand_in: bool = False  # there is nothing to do but to say so


class Rounds:
    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self._stop_serving: Callable[[], None] = lambda: None
        self._ended = False
        self._stopping = False

    def each(self) -> Generator[Round]:
        set_aside = 0
        while not self._stopping:
            self._ended = False
            try:
                store = Store.open(self._data_dir)
            except NoRoomError as error:
                yield from self._wait_for_room(str(error))
                continue
            with store:
                store.watch_for_corruption(self._end if set_aside < MOST_SET_ASIDE else self._give_up)
                yield Round(store)
            set_aside += 1

    def on_end(self, stop_serving: Callable[[], None]) -> None:
        """Each round says how it is ended. Any thread may then do that."""
        self._stop_serving = stop_serving
        if self._ended or self._stopping:
            stop_serving()

    def stop_on_signals(self) -> None:
        """Whatever is still busy after `EXIT_SECONDS` is cut short. The store survives a kill."""

        def handle(*_: object) -> None:
            self._stopping = True
            self._end()
            deadline = threading.Timer(EXIT_SECONDS, os._exit, [0])
            deadline.daemon = True
            deadline.start()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, handle)

    def _end(self) -> None:
        self._ended = True
        self._stop_serving()

    def _give_up(self) -> None:
        log.error("The store was damaged again. Check its disk, then restart runfall.")

    def _wait_for_room(self, detail: str) -> Iterator[Round]:
        fix = "Nothing is lost: the sessions show, and reading goes on, as soon as there is room."
        log.error("%s %s", detail, fix)
        over = threading.Event()
        trying = threading.Thread(target=self._end_when_there_is_room, args=[over], daemon=True)
        trying.start()
        try:
            with Store.stand_in(self._data_dir, detail, fix) as store:
                yield Round(store, is_stand_in=True)
        finally:
            over.set()
            trying.join()

    def _end_when_there_is_room(self, over: threading.Event) -> None:
        while not over.wait(RETRY_SECONDS):
            if _has_room(self._data_dir):
                log.warning("There is room again.")
                self._end()
                return


def share_the_interpreter() -> None:
    """A thread that has waited for SQLite or a socket would wait 5 ms more for a busy ingester."""
    sys.setswitchinterval(SWITCH_SECONDS)


def _has_room(folder: Path) -> bool:
    """Only writing tells: the free space knows nothing of quotas."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(ROOM_BYTES))
    except OSError:
        return False
    return True
