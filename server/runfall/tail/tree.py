"""The folders and files of one source, as last seen on disk."""

import heapq
import itertools
import os
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from runfall.health import Health
from runfall.source import Problem
from runfall.tail import access
from runfall.tail.reader import Layout

# File systems round their times, so a write this soon after the one before may leave the same signature.
SETTLE_MS = 2000


class Signature(NamedTuple):
    inode: int
    size: int
    mtime_ns: int

    @property
    def ts(self) -> int:
        return self.mtime_ns // 1_000_000

    def pack(self) -> bytes:
        return b"%x %x %x" % self


class Node(Struct, eq=False):
    path: str
    real: str  # with links resolved, so that a file with two paths is read once
    depth: int
    parent: "Folder | None"
    signature: Signature
    settled: bool = True  # its last write is older than `SETTLE_MS`
    removed: bool = False

    def set_stat(self, found: os.stat_result, now: int) -> None:
        self.signature = Signature(found.st_ino, found.st_size, found.st_mtime_ns)
        self.settled = abs(now - self.signature.ts) > SETTLE_MS


class Folder(Node):
    children: dict[str, Node | None] = field(default_factory=dict)  # None: the layout has no use for it
    stale: bool = False  # it has changed since its listing began
    problems: int = 0  # how many its last listing reported


class Tree:
    """Calls `on_change` with each node that appears, changes or is removed."""

    def __init__(self, path: Path, layout: Layout, health: Health, on_change: Callable[[Node], None]) -> None:
        self.root: Node | None = None
        self.root_error: OSError | None = None
        self.nodes: dict[str, Node] = {}  # by real path
        self._path = str(path)
        self._layout = layout
        self._health = health
        self._on_change = on_change
        self._now = 0
        self._listings: dict[Folder, Iterator[None]] = {}
        self._newest_first: list[tuple[int, int, Folder]] = []
        self._order = itertools.count()

    @property
    def listing(self) -> bool:
        return bool(self._listings)

    def check_root(self, now: int) -> None:
        self._now = now
        if self.root:
            self.check(self.root, now)
        if self.root is None or self.root.removed:
            self.root = self.root_error = None
            try:
                self.root = self._add_if_wanted(self._path, None)
            except OSError as error:
                self.root_error = error

    def check(self, node: Node, now: int) -> None:
        """Calls `stat` on a node and handles any change. Most of the idle CPU time is spent here."""
        if node.removed:
            return
        try:
            found = os.stat(node.path)  # noqa: PTH116 - a Path costs more than the call
        except OSError as error:
            if not isinstance(error, PermissionError):
                self._remove(node)
            if node.parent:
                self.relist(node.parent)
            return
        same = (found.st_ino, found.st_size, found.st_mtime_ns) == node.signature
        if same and (node.settled or abs(now - node.signature.ts) <= SETTLE_MS):
            return
        if found.st_ino != node.signature.inode and self._is_replaced(node, found):
            self._remove(node)
            if node.parent:
                self.relist(node.parent)
            return
        node.set_stat(found, now)
        if isinstance(node, Folder):
            self.relist(node)
        self._on_change(node)

    def relist(self, folder: Folder) -> None:
        folder.stale = True
        if folder not in self._listings:
            self._listings[folder] = self._list(folder)
            heapq.heappush(self._newest_first, (-folder.signature.mtime_ns, next(self._order), folder))

    def list_for(self, seconds: float, now: int) -> None:
        """Lists the queued folders, newest first. After `seconds` it pauses, even within a folder."""
        self._now = now
        deadline = time.monotonic() + seconds
        while self._newest_first and time.monotonic() < deadline:
            folder = self._newest_first[0][2]
            if next(self._listings[folder], True):
                del self._listings[heapq.heappop(self._newest_first)[2]]

    def _list(self, folder: Folder) -> Iterator[None]:
        """Lists a folder in steps.

        It yields after each step that may queue another folder, so it ends only at the head of the queue.
        """
        while folder.stale and not folder.removed:
            folder.stale = False
            problems: list[Problem] = []
            try:
                with os.scandir(folder.path) as found:
                    entries = list(found)
            except OSError as error:
                self._report(folder, [access.problem(folder.path, error)])
                return
            for name in folder.children.keys() - {entry.name for entry in entries}:
                if child := folder.children.pop(name):
                    self._remove(child)
            for entry in sorted(entries, key=os.DirEntry.is_symlink):
                if folder.removed:
                    break
                if self._visit(folder, entry, problems):
                    yield
            self._report(folder, problems)
            yield

    def _visit(self, folder: Folder, entry: os.DirEntry[str], problems: list[Problem]) -> bool:
        """Adds or checks one entry. Returns False if it was known and needed no check."""
        try:
            if entry.name not in folder.children:
                if entry.is_symlink():
                    self._add_link(entry, folder)
                elif self._wanted(entry.path, folder.depth + 1, entry.is_dir()):
                    real = f"{folder.real.rstrip(os.sep)}{os.sep}{entry.name}"
                    self._add(entry.path, real, folder, os.stat(entry.path))  # noqa: PTH116
                else:
                    folder.children[entry.name] = None
            elif (child := folder.children[entry.name]) and entry.inode() != child.signature.inode:
                self.check(child, self._now)
            else:
                return False
        except OSError as error:
            if entry.is_symlink() or not isinstance(error, FileNotFoundError):
                problems.append(access.problem(entry.path, error))
        return True

    def _add_link(self, entry: os.DirEntry[str], folder: Folder) -> None:
        depth = folder.depth + 1
        if self._wanted(entry.path, depth, True) or self._wanted(entry.path, depth, False):
            self._add_if_wanted(entry.path, folder)

    def _wanted(self, path: str, depth: int, is_folder: bool) -> bool:
        if is_folder:
            return depth == 0 or self._layout.enters(Path(path), depth)
        return self._layout.reader(Path(path), depth) is not None

    def _add_if_wanted(self, path: str, parent: Folder | None) -> Node | None:
        """Adds the root or a link, for which only a `stat` tells a file from a folder."""
        found = Path(path).stat()
        is_wanted = self._wanted(path, parent.depth + 1 if parent else 0, stat.S_ISDIR(found.st_mode))
        return self._add(path, os.path.realpath(path), parent, found) if is_wanted else None

    def _add(self, path: str, real: str, parent: Folder | None, found: os.stat_result) -> Node | None:
        is_folder, depth = stat.S_ISDIR(found.st_mode), parent.depth + 1 if parent else 0
        if real in self.nodes or not (is_folder or stat.S_ISREG(found.st_mode)):
            return None
        node = (Folder if is_folder else Node)(path, path if real == path else real, depth, parent, _UNSEEN)
        node.set_stat(found, self._now)
        self.nodes[node.real] = node
        if parent:
            parent.children[_name(node)] = node
        if isinstance(node, Folder):
            self.relist(node)
        self._on_change(node)
        return node

    def _is_replaced(self, node: Node, found: os.stat_result) -> bool:
        """Whether a link now leads elsewhere, or a file and a folder have swapped."""
        same_kind = stat.S_ISDIR if isinstance(node, Folder) else stat.S_ISREG
        return not same_kind(found.st_mode) or os.path.realpath(node.path) != node.real

    def _remove(self, node: Node) -> None:
        node.removed = True
        del self.nodes[node.real]
        if node.parent:
            node.parent.children.pop(_name(node), None)
        if isinstance(node, Folder):
            self._report(node, [])
            for child in filter(None, list(node.children.values())):
                self._remove(child)
        self._on_change(node)

    def _report(self, folder: Folder, problems: list[Problem]) -> None:
        """Replaces the problems of a folder's last listing."""
        for nth in range(folder.problems):
            self._health.unblock((folder, nth))
        folder.problems = len(problems)
        for nth, problem in enumerate(() if folder.removed else problems):
            self._health.block((folder, nth), problem)


_UNSEEN = Signature(0, 0, 0)


def _name(node: Node) -> str:
    return node.path.rpartition(os.sep)[2]
