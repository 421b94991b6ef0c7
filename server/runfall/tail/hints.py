"""File events from the operating system. They only shorten the wait: the sweep finds all without them."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

log = logging.getLogger(__name__)

Watched = frozenset[tuple[str, int]]  # with inodes, since a folder that was swapped needs a new watch

_DELETED = 3
_LIMIT = "watch limit reached; on Linux, raise the sysctls fs.inotify.max_user_*"
_RETRY_SECONDS = (0.5, 2, 10, 60)


class Hints:
    """Watches a few folders, not recursively, on a thread that outlives any failure of the watch."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.paths: deque[str] = deque(maxlen=4096)
        self.failure: str | None = None
        self._wake = wake
        self._last_event = time.monotonic() - 10
        self._wanted: Watched = frozenset()
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def is_watching(self) -> bool:
        return self._thread is not None and self.failure is None

    def watch(self, wanted: Watched) -> None:
        self._wanted = wanted
        if wanted and self._thread is None:
            self._thread = threading.Thread(target=self._supervise, name="file events", daemon=True)
            self._thread.start()

    def close(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()

    def _supervise(self) -> None:
        failures = 0
        while not self._stop.is_set():
            try:
                self._follow(self._wanted)
                failures = 0
            except Exception as error:
                log.debug("file events failed", exc_info=True)
                if failures and not isinstance(error, FileNotFoundError):
                    self._note(error)
                self._stop.wait(_RETRY_SECONDS[min(failures, len(_RETRY_SECONDS) - 1)])
                failures += 1

    def _note(self, error: Exception) -> None:
        said = ascii(str(error))[1:-1]
        is_limit = "watch limit" in said or "Too many open files" in said
        failure = _LIMIT if is_limit else said
        if failure != self.failure:
            log.warning("No file events (%s), so changes show a little later.", failure)
        self.failure = failure

    def _follow(self, watched: Watched) -> None:
        """Returns when the watch must be made again: another folder is wanted, or one came or went."""
        paths = {path for path, _ in watched if _can_watch(path)}
        lacking = [path for path, _ in watched if path not in paths]
        with _open_watch(list(paths)) as watch:
            self.failure = None
            while not self._stop.is_set() and self._wanted <= watched and not any(map(_can_watch, lacking)):
                # Each step is a wake-up, so they lengthen as the folders stay quiet.
                step_ms = min(3 + 2 * int(time.monotonic() - self._last_event), 100)
                changes = watch.watch(step_ms, step_ms, 500, self._stop)
                if isinstance(changes, set):
                    self._last_event = time.monotonic()
                    self.paths.extend({path for _, path in changes})
                    self._wake()
                    if any(change == _DELETED and path in paths for change, path in changes):
                        return


def _open_watch(paths: list[str]) -> Any:
    # The layer below `watchfiles.watch`, which fixes the step for the life of a watch.
    from watchfiles._rust_notify import RustNotify

    return RustNotify(
        paths,
        debug=False,
        force_polling=False,
        poll_delay_ms=0,
        recursive=False,
        ignore_permission_denied=False,
    )


def _can_watch(path: str) -> bool:
    return os.access(path, os.R_OK) and not any("\ud800" <= char <= "\udfff" for char in path)
