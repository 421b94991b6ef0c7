"""An agent's home, a folder in it or a single file, as a source."""

import logging
import math
import os
from itertools import islice
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

import msgspec

from runfall.source import Batch, Context, SourceStatus
from runfall.tail import access
from runfall.tail.backlog import Backlog
from runfall.tail.hints import Hints
from runfall.tail.reader import Layout, Slice
from runfall.tail.report import Report
from runfall.tail.scout import FILES_AHEAD, Scout
from runfall.tail.sweep import TICK_MS, Sweep
from runfall.tail.timers import has_beaten, next_beat
from runfall.tail.tracked import Checkpoint, Tracked
from runfall.tail.tree import Folder, Node, Tree
from runfall.text import path_text

log = logging.getLogger(__name__)

_FIRST_LOOK_SECONDS = 0.1  # spent on finding files before any is read, so that the newest go first
_LISTING_SECONDS = 0.01
_RETRIES_PER_TICK = 2


class FolderSource:
    """Finds the files that a layout names, notices when they change, and reads them in slices."""

    def __init__(self, agent: str, path: Path, layout: Layout, *, file_events: bool = True) -> None:
        self._agent = agent
        self._path = path.expanduser().absolute()
        self._layout = layout
        self._file_events = file_events
        self._reset(Context(checkpoints={}, reread=False, wake=lambda: None, follow=False))

    @property
    def name(self) -> str:
        return f"{self._agent}:{path_text(self._path)}"

    def start(self, context: Context) -> None:
        self.close()
        self._reset(context)

    def _reset(self, context: Context) -> None:
        self._follow, self._reread = context.follow, context.reread
        self._unclaimed = dict(context.checkpoints)  # of files that have not been found yet
        self._tree = Tree(self._path, self._layout, self._on_change)
        self._sweep = Sweep(self._tree)
        self._hints = Hints(context.wake)
        self._scout = Scout(self._layout)
        self._report = Report()
        self._backlog: Backlog[Tracked] = Backlog()
        self._files: dict[str, Tracked] = {}
        self._timers: dict[Tracked, int] = {}  # when each was last polled
        self._unindexed: set[Tracked] = set()
        self._discovering = True
        self._now = 0
        self._ticked: int | None = None

    def poll(self, now: int) -> int:
        self._now = now
        first, due = self._ticked is None, self._ticked is None or has_beaten(self._ticked, TICK_MS, now)
        if not self._follow:
            self._look_at_everything()
        else:
            self._take_hints()
            if due:
                self._tick()
            self._list(_FIRST_LOOK_SECONDS if first else _LISTING_SECONDS)
        if due:
            self._ticked = now
        if not self.indexing():
            self._scout.close()
        wake_ts = self._poll_readers()
        return now if self._tree.listing else wake_ts

    def pending(self) -> int | None:
        return self._backlog.newest(self._now)

    def read(self) -> Batch:
        file = self._backlog.pop()
        if file is None:
            return Batch(agent=self._agent)
        try:
            batch = self._read(file, file.node) if file.node else self._bury(file)
        except Exception as error:
            self._fail(file, error)
            return Batch(agent=self._agent)
        if self._report.failures.pop(file, None):  # what cured one has probably cured the others
            for other in self._report.failures:
                self._backlog.add(other, 0)
            self._report.failures.clear()
        if self.indexing():
            self._scout.look_ahead(self._backlog.upcoming(FILES_AHEAD), self._report.unread_bytes, self._now)
        return batch

    def indexing(self) -> bool:
        return self._discovering or bool(self._unindexed)

    def status(self) -> SourceStatus:
        state = SourceStatus(
            name=self.name,
            agent=self._agent,
            location=path_text(self._path),
            state="indexing" if self.indexing() else "ok",
        )
        if self._ticked is not None:
            self._report.fill(state, self._path, self._tree)
        if self._hints.failure:
            state.detail += f" No file events ({self._hints.failure}), so changes show a little later."
        return state

    def close(self) -> None:
        self._hints.close()
        self._scout.close()
        for file in self._files.values():
            file.release()

    def _look_at_everything(self) -> None:
        self._tree.check_root(self._now)
        for node in list(self._tree.nodes.values()):
            self._tree.check(node, self._now)
            if isinstance(node, Folder):
                self._tree.relist(node)
            elif not node.settled and not node.removed:
                self._on_change(node)
        for file in self._report.failures:
            self._backlog.add(file, 0)
        self._list(math.inf)

    def _tick(self) -> None:
        if self._hints.has_gap:
            self._hints.has_gap = False
            self._sweep.make_up_for_gap()
        self._sweep.tick(self._now, is_watched=self._hints.is_watching)
        failures = self._report.failures
        for file in list(islice(failures, _RETRIES_PER_TICK)):
            failures[file] = failures.pop(file)
            self._backlog.add(file, 0)

    def _list(self, seconds: float) -> None:
        self._tree.list_for(seconds, self._now)
        if self._discovering and not self._tree.listing:
            self._discovering = False
            self._sweep.seed()
            self._find_the_departed()
        if self._follow and self._file_events and self._sweep.folders_changed():
            self._hints.watch(frozenset((node.real, node.signature.inode) for node in self._sweep.folders()))

    def _find_the_departed(self) -> None:
        """Queues the files that were removed while runfall was not running. An absent root proves nothing."""
        for key in list(self._unclaimed) if isinstance(self._tree.root, Folder) else ():
            relative = Path(os.fsdecode(unquote_to_bytes(key)))
            path = self._path / relative
            if access.is_absent(path):
                file = self._track(key, str(path), len(relative.parts))
                self._unindexed.add(file)
                self._backlog.add(file, self._now)

    def _take_hints(self) -> None:
        paths = {self._hints.paths.popleft() for _ in range(len(self._hints.paths))}
        folders = {path.rpartition(os.sep)[0] for path in paths}
        for path in paths | folders:
            if node := self._tree.nodes.get(path):
                self._tree.check(node, self._now)
        for file in self._timers:
            if file.node and file.node.real.rpartition(os.sep)[0] in folders:
                self._timers[file] = 0

    def _poll_readers(self) -> int:
        """Asks the readers whose timer is due, and returns when the next timer or tick is."""
        wake_ts = next_beat(TICK_MS, self._now)
        for file, polled in list(self._timers.items()):
            if file.reader is None or file.reader.interval_ms is None:
                del self._timers[file]
                continue
            if not self._follow or has_beaten(polled, file.reader.interval_ms, self._now):
                self._timers[file] = self._now
                try:
                    if file.reader.poll(self._now):
                        self._backlog.add_live(file)
                except Exception as error:
                    self._fail(file, error)
                    continue
            wake_ts = min(wake_ts, next_beat(file.reader.interval_ms or TICK_MS, self._now))
        return wake_ts

    def _on_change(self, node: Node) -> None:
        if isinstance(node, Folder):
            if not self._discovering or node.depth <= 1 or not node.settled:
                self._sweep.heat(node)
            return
        key = quote(os.fsencode(node.path[len(str(self._path)) :].lstrip(os.sep)))
        file = self._files.get(key)
        if file is None or not (file.node or node.removed):
            self._welcome(file or self._track(key, node.path, node.depth), node)
        else:
            file.node = None if node.removed else node
            self._sweep.heat(node)
            self._backlog.add_live(file)

    def _track(self, key: str, path: str, depth: int) -> Tracked:
        file = self._files[key] = Tracked(key, path, depth, Checkpoint.load(self._unclaimed.pop(key, None)))
        self._report.include(file)
        return file

    def _welcome(self, file: Tracked, node: Node) -> None:
        reader = self._layout.reader(Path(node.path), node.depth)
        polled = reader is not None and reader.interval_ms is not None
        unread = polled or file.checkpoint.finished != node.signature
        self._report.exclude(file)
        file.node, file.format = node, reader.format if reader else ""
        file.size = node.signature.size
        file.unread_bytes = file.size if unread else 0
        file.reread = self._reread and self._discovering
        self._report.include(file)
        if not self._discovering or not node.settled:
            self._sweep.heat(node)
        if unread:
            self._backlog.add(file, self._now if polled else min(node.signature.ts, self._now))
            if self._discovering:
                self._unindexed.add(file)

    def _read(self, file: Tracked, node: Node) -> Batch:
        # The signature is from before the read, so a write in between shows as a change.
        signature = node.signature if node.settled else None
        piece = self._scout.take(file) or file.read(self._layout, self._now)
        checkpoint = Checkpoint(
            None if piece.more else signature, piece.saved, tuple(piece.problems), piece.format
        )
        batch = self._batch(file, piece, checkpoint)
        self._report.exclude(file)
        file.checkpoint, file.size = checkpoint, node.signature.size
        file.unread_bytes = min(piece.unread_bytes, file.size)
        self._report.include(file)
        if piece.more:
            ts = node.signature.ts if piece.more_ts is None else piece.more_ts
            self._backlog.add(file, min(ts, self._now))
        else:
            file.reread = False
            self._unindexed.discard(file)
        if file.reader and file.reader.interval_ms is not None:
            self._timers.setdefault(file, self._now)
        return batch

    def _batch(self, file: Tracked, piece: Slice, checkpoint: Checkpoint) -> Batch:
        return Batch(
            agent=self._agent,
            events=piece.events,
            checkpoints={}
            if checkpoint == file.checkpoint
            else {file.key: msgspec.msgpack.encode(checkpoint)},
            stream=piece.stream or file.key,
            caught_up=not piece.more if piece.caught_up is None else piece.caught_up,
            reread=file.reread,
        )

    def _bury(self, file: Tracked) -> Batch:
        del self._files[file.key]
        self._report.exclude(file)
        self._report.failures.pop(file, None)
        self._unindexed.discard(file)
        events = file.gone(self._layout, self._now)
        return Batch(agent=self._agent, events=events, checkpoints={file.key: None}, stream=file.key)

    def _fail(self, file: Tracked, error: Exception) -> None:
        log.debug("cannot read %s", file.key, exc_info=error)
        file.release()
        self._unindexed.discard(file)
        if file.node:
            self._tree.check(file.node, self._now)
        if file.node:
            self._report.failures[file] = access.problem(file.path, error)
