"""File events from the operating system. They only shorten the wait: the sweep finds all without them."""

import errno
import logging
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing

from runfall.tail import watches

log = logging.getLogger(__name__)

Watched = frozenset[tuple[str, int]]  # with inodes, since a folder that was swapped needs a new watch

_LIMIT = "watch limit reached; on Linux, raise the sysctls fs.inotify.max_user_*"
_RETRY_SECONDS = (0.5, 2, 10, 60)
_MOST_PATHS = 4096


class FileWatcher:
    """Watches a few folders, not recursively, on a thread that outlives any failure of the watch."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.paths: deque[str] = deque(maxlen=_MOST_PATHS)
        self.has_gap = False  # some changes may have gone unheard
        self.failure: str | None = None
        self._wake = wake
        self._wanted: Watched = frozenset()
        self._stop: watches.Stop | None = None
        self._thread: threading.Thread | None = None

    @property
    def is_watching(self) -> bool:
        return self._thread is not None and self.failure is None

    def watch(self, wanted: Watched) -> None:
        self._wanted = wanted
        if wanted and self._thread is None:
            self._stop = watches.Stop()
            self._thread = threading.Thread(
                target=self._supervise, args=[self._stop], name="file events", daemon=True
            )
            self._thread.start()

    def take_paths(self) -> set[str]:
        return {self.paths.popleft() for _ in range(len(self.paths))}

    def close(self) -> None:
        if self._stop and self._thread:
            self._stop.set()
            self._thread.join()
            self._stop.bell.close()

    def _supervise(self, stop: watches.Stop) -> None:
        failures = 0
        while not stop.is_set():
            try:
                self._follow(self._wanted, stop)
                failures = 0
            except Exception as error:
                log.debug("file events failed", exc_info=True)
                if failures and not isinstance(error, FileNotFoundError):
                    self._note(error)
                stop.wait(_RETRY_SECONDS[min(failures, len(_RETRY_SECONDS) - 1)])
                failures += 1

    def _note(self, error: Exception) -> None:
        said = ascii(str(error))[1:-1]
        is_limit = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EMFILE)
        failure = _LIMIT if is_limit else said
        if failure != self.failure:
            log.warning("No file events (%s), so changes show a little later.", failure)
        self.failure = failure

    def _follow(self, watched: Watched, stop: watches.Stop) -> None:
        """Returns when the watch must be made again: another folder is wanted, or one came or went."""
        paths = {path for path, _ in watched if _can_watch(path)}
        lacking = [path for path, _ in watched if path not in paths]
        with closing(watches.watch(paths, stop)) as watch:
            for nth, changes in enumerate(watch):
                self.failure = None
                changed = {change.path for change in changes}
                # Only with its first word is a watch known to stand.
                if nth == 0 or len(self.paths) + len(changed) > _MOST_PATHS:
                    self.has_gap = True
                if changed:
                    self.paths.extend(changed)
                    self._wake()
                lost_one = any(change.is_gone and change.path in paths for change in changes)
                if lost_one or not self._wanted <= watched or any(map(_can_watch, lacking)):
                    return


def _can_watch(path: str) -> bool:
    return os.access(path, os.R_OK) and not any("\ud800" <= char <= "\udfff" for char in path)
