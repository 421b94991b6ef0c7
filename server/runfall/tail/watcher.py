"""File events from the operating system. They only cut the delay: polling finds every change without them."""

import errno
import logging
import os
from collections import deque
from collections.abc import Callable
from contextlib import closing

from runfall.backoff import Backoff
from runfall.mounts import are_local
from runfall.tail import watches
from runfall.worker import Worker

log = logging.getLogger(__name__)

Watched = frozenset[tuple[str, int]]  # with inodes, since a folder that was swapped needs a new watch

_LIMIT = "watch limit reached; on Linux, raise the sysctls fs.inotify.max_user_*"
_MAX_PATHS = 4096
_BEHIND_SECONDS = 0.005  # events gather this long while the ingester has not taken the last ones


class FileWatcher:
    """Watches a few folders, not recursively. A watch that fails is restarted with backoff."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.has_gap = False  # some events may have been lost
        self.failure: str | None = None
        self._wake = wake
        self._paths: deque[str] = deque(maxlen=_MAX_PATHS)
        self._wanted: Watched = frozenset()
        self._trusted: tuple[Watched, frozenset[str]] | None = None  # the running watch, and its paths
        self._stop: watches.Stop | None = None  # created with the thread, as it holds two sockets
        self._worker = Worker("file-events", self._run)

    @property
    def is_watching(self) -> bool:
        return self._worker.is_alive and self.failure is None

    @property
    def covered(self) -> frozenset[str]:
        """The paths whose every change brings an event. It is empty unless all that are wanted do.

        Only inotify on a local disk is trusted: other mounts can accept a watch and then stay silent.
        """
        wanted, paths = self._trusted or (None, frozenset())
        return paths if wanted is self._wanted and not self.has_gap else frozenset()

    def watch(self, wanted: Watched) -> None:
        if wanted == self._wanted:
            return
        self._wanted = wanted
        if self._stop:
            self._stop.interrupt()
        else:
            self._stop = watches.Stop()
            self._worker.start()

    def take_paths(self) -> set[str]:
        """The paths that have changed since the last call."""
        return {self._paths.popleft() for _ in range(len(self._paths))}

    def close(self) -> None:
        if self._stop:
            self._stop.set()
            self._worker.stop()
            self._stop.wake_r.close()

    def _run(self) -> None:
        assert self._stop
        backoff = Backoff(0.5, 60)
        while not self._stop.is_set():
            try:
                self._follow(self._wanted, self._stop)
                backoff.reset()
            except Exception as error:
                self._trusted = None
                log.debug("file events failed", exc_info=True)
                if backoff.failures and not isinstance(error, FileNotFoundError):
                    self._report(error)
                self._wake()  # polling must take over
                self._worker.sleep(backoff.next_delay())

    def _report(self, error: Exception) -> None:
        message = ascii(str(error))[1:-1]
        is_limit = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EMFILE)
        failure = _LIMIT if is_limit else message
        if failure != self.failure:
            log.warning("No file events (%s), so changes show a little later.", failure)
        self.failure = failure

    def _follow(self, watched: Watched, stop: watches.Stop) -> None:
        """Runs one watch until it is outdated: another folder is wanted, or a wanted one came or went."""
        self._trusted = None
        paths = frozenset(path for path, _ in watched if _can_watch(path))
        unwatchable = [path for path, _ in watched if path not in paths]
        can_trust = watches.watch is watches.watch_with_inotify and not unwatchable and are_local(paths)
        served = watched  # the latest wish that this watch fulfils
        with closing(watches.watch(paths, stop)) as watch:
            for nth, changes in enumerate(watch):
                self.failure = None
                changed = {change.path for change in changes}
                # A watch is not known to be active until it first yields, so earlier changes may be lost.
                has_gap = nth == 0 or len(self._paths) + len(changed) > _MAX_PATHS
                if has_gap:
                    self.has_gap = True
                is_behind = bool(self._paths)
                self._paths.extend(changed)
                if changed or has_gap:
                    self._wake()
                if changed and is_behind:
                    self._worker.sleep(_BEHIND_SECONDS)
                if (wanted := self._wanted) is not served and not wanted <= watched:
                    return
                lost_one = any(change.is_gone and change.path in paths for change in changes)
                if lost_one or any(map(_can_watch, unwatchable)):
                    return
                served = wanted
                self._trusted = (served, paths) if can_trust else None


def _can_watch(path: str) -> bool:
    return os.access(path, os.R_OK) and not any("\ud800" <= char <= "\udfff" for char in path)
