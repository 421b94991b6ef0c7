"""An agent's home, a folder in it or a single file, as a source."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from msgspec.structs import replace

from runfall.checkpoint import Checkpoint
from runfall.source import Batch, Context, SourceStatus
from runfall.tail import access
from runfall.tail.poller import TICK_MS, StatPoller
from runfall.tail.prefetching import PrefetchingSource
from runfall.tail.reader import NOT_LINES_FORMAT, UNKNOWN_FORMAT, Layout, NewReader, Reader
from runfall.tail.stream import Stream
from runfall.tail.timers import IDLE_MS, has_ticked, next_tick
from runfall.tail.tree import Folder, Node, Tree
from runfall.tail.watcher import FileWatcher
from runfall.text import counted, path_text

MUCH_HISTORY_BYTES = 16 * 2**20
_PREFETCHED_BYTES = 16 * 2**10  # less than this is quicker to read than to ask for
_FIRST_LISTING_SECONDS = 0.02  # spent on finding files before any is read, so that the newest go first
_LISTING_SECONDS = 0.01
_RETRIES_PER_TICK = 2
_IN_STORE = b"\0in the store"


@dataclass(slots=True, eq=False)
class File(Stream):
    layout: Layout
    depth: int
    recall: Callable[[str], bytes | None] | None  # see `Context.recall`
    node: Node | None = None  # None once the file is gone

    def new_reader(self) -> Reader | None:
        return self.layout.reader(Path(self.location), self.depth)

    def portable_reader(self) -> NewReader | None:
        is_portable = self.reader is None or self.reader.is_portable
        if is_portable and self.signature and self.unread_bytes >= _PREFETCHED_BYTES:
            return partial(self.layout.reader, Path(self.location), self.depth)
        return None

    def unload(self) -> None:
        """Leaves the reader's state to the store. It is the bulk of a file's memory, and most never grow."""
        if self.recall and self.checkpoint.signature and self.checkpoint.saved:
            self.checkpoint = replace(self.checkpoint, saved=_IN_STORE)

    def saved(self) -> bytes:
        if self.recall and self.checkpoint.saved == _IN_STORE:
            return (Checkpoint.decode(self.recall(self.key)) or Checkpoint()).saved
        return self.checkpoint.saved


class FolderSource(PrefetchingSource[File]):
    """Finds the files that a layout names, notices when they change, and reads them in slices."""

    def __init__(self, agent: str, path: Path, layout: Layout, *, file_events: bool = True) -> None:
        self._path = path.expanduser().absolute()
        self._layout = layout
        self._file_events = file_events
        super().__init__(agent, path_text(self._path))

    def reset(self, context: Context) -> None:
        super().reset(context)
        self._tree = Tree(self._path, self._layout, self.health, self._on_change)
        self._poller = StatPoller(self._tree)
        self._watcher = FileWatcher(context.wake)
        self._recall = context.recall
        self._ticked_ts: int | None = None

    def scan(self, now: int) -> int:
        ticked_ts, self._ticked_ts = self._ticked_ts, now
        if self.follow:
            self._check_file_events()
            if ticked_ts is None or has_ticked(ticked_ts, IDLE_MS if self._trusts_events() else TICK_MS, now):
                self._tick()
            self._list(_FIRST_LISTING_SECONDS if ticked_ts is None else _LISTING_SECONDS)
        else:
            self._check_everything()
        can_rest = self._trusts_events() or isinstance(self._tree.root_error, FileNotFoundError)
        return now if self._tree.listing else next_tick(IDLE_MS if can_rest else TICK_MS, now)

    def read(self) -> Batch:
        batch = super().read()
        if self.indexing() and batch.checkpoints and (file := self.streams.get(batch.stream)):
            batch.committed = file.unload
        return batch

    def has_much_history(self) -> bool:
        return self.totals.unread_bytes >= MUCH_HISTORY_BYTES

    def on_failure(self, stream: File, error: Exception) -> None:
        if stream.node:
            self._tree.check(stream.node, self.now)
        if not stream.is_gone:
            super().on_failure(stream, error)

    def is_readable(self) -> bool:
        formats = self.totals.formats
        return len(self.streams) > len(self.failed) + formats[UNKNOWN_FORMAT] + formats[NOT_LINES_FORMAT]

    def status(self) -> SourceStatus:
        unknown = self.totals.formats[UNKNOWN_FORMAT]
        self.health.unblock(UNKNOWN_FORMAT)
        if unknown and not self.is_readable():  # beside real sessions, a stray file is no problem
            finding = "None of its records is one that this agent writes"
            self.health.block(UNKNOWN_FORMAT, access.unknown_shape(self._path, finding))
        status = super().status()
        if self._ticked_ts is None:
            return status
        if self._tree.root is None:
            self._explain_root(status)
        elif not self.streams and status.state == "ok" and isinstance(self._tree.root, Folder):
            status.detail = access.NO_SESSIONS
        elif not status.problems:
            strays = f", {unknown:,} of them of an unknown shape" if unknown else ""
            status.detail = f"{counted(len(self.streams), 'file')}{strays}."
        if self._watcher.failure:
            status.detail += f" No file events ({self._watcher.failure}), so changes show a little later."
        return status

    def close(self) -> None:
        self._watcher.close()
        super().close()

    def _explain_root(self, status: SourceStatus) -> None:
        error = self._tree.root_error
        if error is None:
            status.state, status.detail = "error", "This is not a file that the agent writes."
            status.fix = "Name the agent's home folder, a folder in it, or one transcript."
        elif isinstance(error, FileNotFoundError | NotADirectoryError) and not self._path.is_symlink():
            access.missing(status)
        else:
            problem = access.problem(str(self._path), error)
            status.state, status.detail, status.fix = "error", problem.cause, problem.fix

    def _check_everything(self) -> None:
        self._tree.check_root(self.now)
        for node in list(self._tree.nodes.values()):
            self._tree.check(node, self.now)
            if isinstance(node, Folder):
                self._tree.relist(node)
            elif not node.settled and not node.removed:
                self._on_change(node)
        self.retry()
        self._list(math.inf)

    def _check_file_events(self) -> None:
        paths = self._watcher.take_paths()
        folders = {path.rpartition(os.sep)[0] for path in paths}
        for path in paths | folders:
            if node := self._tree.nodes.get(path):
                self._tree.check(node, self.now)
        for file in self.polled:  # a polled reader may depend on the files beside its own
            if file.node and file.node.real.rpartition(os.sep)[0] in folders:
                self.polled[file] = 0

    def _trusts_events(self) -> bool:
        """Whether file events tell of changes, so that ticks can be slow."""
        return bool(self._watcher.covered) and not self.failed and self._poller.can_slow_down(self.now)

    def _tick(self) -> None:
        if self._watcher.has_gap:
            self._watcher.has_gap = False
            self._poller.recheck_watched()
        if self._trusts_events():
            self._poller.slow_tick(self.now, self._watcher.covered)
        else:
            self._poller.tick(self.now, is_watched=self._watcher.is_watching, covered=self._watcher.covered)
        self.retry(_RETRIES_PER_TICK)

    def _list(self, seconds: float) -> None:
        self._tree.list_for(seconds, self.now)
        if self.discovering and not self._tree.listing:
            self._poller.seed()
            self._find_deleted()
            self.discovering = False
        if self.follow and self._file_events and self._poller.folders_changed():
            self._watcher.watch(
                frozenset((node.real, node.signature.inode) for node in self._poller.folders())
            )

    def _find_deleted(self) -> None:
        """Finds the files that were deleted while runfall was not running. An absent root proves nothing."""
        for key in list(self.unclaimed) if isinstance(self._tree.root, Folder) else ():
            relative = Path(os.fsdecode(unquote_to_bytes(key)))
            if access.is_absent(self._path / relative):
                self.remove(self._file(key, str(self._path / relative), len(relative.parts)))

    def _on_change(self, node: Node) -> None:
        is_folder = isinstance(node, Folder)
        is_active = not self.discovering or not node.settled
        if is_folder:
            is_active |= node.depth <= 1
        else:
            key = quote(os.fsencode(node.path[len(str(self._path)) :].lstrip(os.sep)))
            file = self._file(key, node.path, node.depth)
            was_known, file.node = file.node is not None, None if node.removed else node
            is_active |= was_known
            if node.removed:
                self.remove(file)
            else:
                signature = node.signature.pack() if node.settled else b""
                self.update(file, signature, node.signature.ts, node.signature.size, live=was_known)
        if is_active:
            self._poller.promote(node)

    def _file(self, key: str, path: str, depth: int) -> File:
        if key not in self.streams:
            self.add(File(key, path, self._layout, depth, self._recall))
            self.streams[key].unload()
        return self.streams[key]
