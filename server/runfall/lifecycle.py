"""The restart loop: opens the store, runs a service on it, and starts over if the store turns out corrupt."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from runfall.backoff import Backoff
from runfall.store import NoRoomError, Store
from runfall.worker import Worker

EXIT_SECONDS = 1.5
MAX_REBUILDS = 3  # after that the fault is the disk's or ours, and more copies would only fill the disk
NO_ROOM_FIX = "Nothing is lost: the sessions show, and reading goes on, as soon as there is room."

log = logging.getLogger(__name__)


class StopRequest:
    """Asks one run of a service to return. Any thread may set it."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._callback: Callable[[], None] = lambda: None

    def set(self) -> None:
        self._event.set()
        self._callback()

    def on_set(self, callback: Callable[[], None]) -> None:
        """Registers `callback`, and calls it at once if the request has been made already."""
        self._callback = callback
        if self._event.is_set():
            callback()

    def wait(self) -> None:
        while not self._event.wait(1):  # on Windows, Ctrl-C cannot interrupt a wait without a timeout
            pass


# Both run until their request is set. A fallback has no store: it is given the failure and its fix instead.
Service = Callable[[Store, StopRequest], None]
Fallback = Callable[[str, str, StopRequest], None]


class Lifecycle:
    def __init__(self, data_dir: Path, exit_seconds: float = EXIT_SECONDS) -> None:
        self._exit_seconds = exit_seconds
        self._data_dir = data_dir
        self._stop = StopRequest()
        self._is_exiting = False

    def run(self, service: Service, fallback: Fallback) -> None:
        """Runs `service`, or `fallback` while the disk is too full to open the store, until a signal comes.

        Call it on the main thread.
        """
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        rebuilds = 0
        while not self._is_exiting and (store := self._open(fallback)):
            with store:
                stop = self._new_stop_request()
                store.watch_for_corruption(stop.set if rebuilds < MAX_REBUILDS else _give_up)
                service(store, stop)
            rebuilds += 1

    def exit(self) -> None:
        """Makes `run` return."""
        self._is_exiting = True
        self._stop.set()

    def _on_signal(self, *_: object) -> None:
        """Exits in order if that takes under `exit_seconds`, else by force. The store survives a kill."""
        deadline = threading.Timer(self._exit_seconds, os._exit, [0])
        deadline.daemon = True
        deadline.start()
        self.exit()

    def _new_stop_request(self) -> StopRequest:
        self._stop = StopRequest()
        if self._is_exiting:
            self._stop.set()
        return self._stop

    def _open(self, fallback: Fallback) -> Store | None:
        """Returns the store, or `None` if asked to exit before there was room for it."""
        try:
            return Store.open(self._data_dir)
        except NoRoomError as error:
            failure = str(error)
        log.error("%s %s", failure, NO_ROOM_FIX)
        stop, opened = self._new_stop_request(), Future[Store]()
        opened.add_done_callback(lambda _: stop.set())
        worker: Worker = Worker("open-store", lambda: self._retry_open(worker, opened))
        with worker:
            fallback(failure, NO_ROOM_FIX, stop)
        if not opened.done():
            return None
        store = opened.result()
        log.warning("There is room again.")
        return store

    def _retry_open(self, worker: Worker, opened: Future[Store]) -> None:
        """Only trying tells whether there is room: quotas are hidden, and a migration needs much of it."""
        backoff = Backoff(1, 30)
        while not opened.done() and worker.sleep(backoff.next_delay()):
            try:
                store = Store.open(self._data_dir)
            except NoRoomError:
                continue
            except Exception as error:
                opened.set_exception(error)
            else:
                opened.set_result(store)


def _give_up() -> None:
    log.error("The store was damaged again. Check its disk, then restart runfall.")
