"""Decides what to `stat` on each tick: a bounded number of nodes, the likeliest to change most often.

Hot nodes changed last, and are checked on every tick. Warm ones have dropped out of the hot sets, and take
turns. All nodes, called cold, are checked round-robin.

While file events cover the folders that matter, ticks are slow and pass over most of what is covered.
"""

import heapq
import os
from collections import deque
from collections.abc import Container, Iterable
from itertools import islice

from runfall.tail.timers import IDLE_MS, is_due
from runfall.tail.tree import Folder, Node, Tree
from runfall.tail.watches import HAS_INOTIFY

TICK_MS = 400

_HOT_FILES = 96
_HOT_FOLDERS = 48
_TOP_DEPTH = 2  # new sessions appear in folders this near the root, however long they were quiet
_TOP_FOLDERS = 192
_WARM_NODES = 400
_WARM_PER_TICK = 16
_COLD_PER_TICK = 40
_RECHECKS_PER_TICK = 1000
_ROUND_MS = 4000  # the least time between the starts of two rounds through all nodes
_DORMANT_MS = 86_400_000  # a node is dormant after this long without a change
_DORMANT_TICKS = 5  # a dormant node is checked once in this many
_FEW_NODES = 64  # up to this many hot nodes are all checked on every tick, dormant or not
_QUIET_FOLDERS = 1024 if HAS_INOTIFY else 0  # watched besides the hot ones; other systems' watches cost more
_COVERED_ROUNDS = 10  # a cold node that file events cover is checked in one round of so many
_DOUBT_MS = 300_000  # ticks stay fast this long after polling has found what an event should have told


class StatPoller:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        # Each is an ordered set, with the latest last.
        self._files: dict[Node, None] = {}
        self._folders: dict[Node, None] = {}
        self._top: dict[Node, None] = {}
        self._rechecks: dict[Node, None] = {}
        self._warm: deque[Node] = deque(maxlen=_WARM_NODES)
        self._cold: list[Node] = []
        self._quiet_folders: list[Node] = []
        self._rounds = self._round_ts = 0
        self._missed_ts: int | None = None
        self._folders_changed = False

    def seed(self) -> None:
        """Ranks what was found at the start by when it was written."""
        nodes = self._tree.nodes.values()
        top = _newest((node for node in nodes if _is_top(node)), _TOP_FOLDERS)
        self._quiet_folders = _newest((node for node in nodes if isinstance(node, Folder)), _QUIET_FOLDERS)
        for node in (*top, *_newest(nodes, _WARM_NODES)):
            self.promote(node)

    def promote(self, node: Node) -> None:
        """Makes a changed node hot, with its ancestors and any folder that is named after it."""
        self._make_hot(node)
        self._folders_changed |= isinstance(node, Folder) or node.parent is None or _is_link(node)
        if node.parent and not isinstance(node, Folder):
            namesake = self._tree.nodes.get(node.real.rpartition(".")[0])
            if isinstance(namesake, Folder):
                for each in (namesake, *islice(namesake.children.values(), 8)):
                    if isinstance(each, Folder):
                        self._make_hot(each)
        while node.parent:
            node = node.parent
            self._make_hot(node)

    def folders_changed(self) -> bool:
        """Whether the result of `folders` may have changed since the last call."""
        changed, self._folders_changed = self._folders_changed, False
        return changed

    def folders(self) -> list[Node]:
        """The nodes to watch for file events. The root may be a file, and so may a link's target."""
        links = filter(_is_link, self._files)
        nodes = (self._tree.root, *self._top, *self._folders, *links, *self._quiet_folders)
        return [node for node in nodes if node and not node.removed]

    def recheck_watched(self) -> None:
        """Schedules a check of everything in the watched folders, because file events may have been lost."""
        for folder in self.folders():
            if isinstance(folder, Folder):
                self._rechecks |= dict.fromkeys(filter(None, folder.children.values()))

    def can_slow_down(self, now: int) -> bool:
        """False while events may have been lost, or were seen to be, as for a write through a hard link."""
        return not self._rechecks and (self._missed_ts is None or is_due(self._missed_ts, _DOUBT_MS, now))

    def tick(self, now: int, *, is_watched: bool, covered: Container[str] = ()) -> None:
        hot = [*self._top, *self._folders, *self._files]
        if is_watched and len(hot) > _FEW_NODES:
            hot = _thin_out_dormant(hot, now)
        self._tree.check_root(now)
        self._check([*hot, *self._next_warm(_WARM_PER_TICK)], now, () if self._rechecks else covered)
        for node in list(islice(self._rechecks, _RECHECKS_PER_TICK)):
            del self._rechecks[node]
            self._tree.check(node, now)
        self._check_cold(_COLD_PER_TICK, now, ())

    def slow_tick(self, now: int, covered: Container[str]) -> None:
        """Comes every `IDLE_MS`. Warm and cold nodes that are not covered get their turns as usual."""
        warm = self._next_warm(_WARM_PER_TICK * IDLE_MS // TICK_MS)
        since_ns = _dormant_before_ns(now)
        # All hot folders are watched. A recent file may yet be written through a link that no watch sees.
        nodes = [node for node in warm if not _is_covered(node, covered)]
        nodes += [
            file
            for file in self._files
            if file.signature.mtime_ns >= since_ns or not _is_covered(file, covered)
        ]
        self._tree.check_root(now)
        self._check(nodes, now, covered)
        self._check_cold(_COLD_PER_TICK * IDLE_MS // TICK_MS, now, covered)

    def _check(self, nodes: Iterable[Node], now: int, covered: Container[str]) -> None:
        for node in nodes:
            before = node.signature
            self._tree.check(node, now)
            if node.signature != before and _is_covered(node, covered):
                self._missed_ts = now

    def _next_warm(self, count: int) -> list[Node]:
        warm = list(islice(self._warm, count))
        self._warm.rotate(-len(warm))
        return warm

    def _check_cold(self, count: int, now: int, covered: Container[str]) -> None:
        self._round_ts = self._round_ts or now  # the listing at the start was the first round
        if not self._cold and is_due(self._round_ts, _ROUND_MS, now):
            self._round_ts, self._cold = now, list(self._tree.nodes.values())
            self._rounds += 1
        for _ in range(min(len(self._cold), count)):
            node = self._cold.pop()
            is_spared = _is_covered(node, covered) and not (isinstance(node, Folder) and node.problems)
            if is_spared and (len(self._cold) + self._rounds) % _COVERED_ROUNDS:
                continue
            self._check([node], now, covered)
            # A folder's time does not move when its permissions or a link's target do, nor on every mount.
            if isinstance(node, Folder):
                self._tree.relist(node)

    def _make_hot(self, node: Node) -> None:
        if _is_top(node):
            tier, capacity = self._top, _TOP_FOLDERS
        elif isinstance(node, Folder):
            tier, capacity = self._folders, _HOT_FOLDERS
        else:
            tier, capacity = self._files, _HOT_FILES
        self._folders_changed |= node not in tier and isinstance(node, Folder)
        tier.pop(node, None)
        if not node.removed:
            tier[node] = None
        if len(tier) > capacity:
            oldest = next(iter(tier))
            del tier[oldest]
            self._warm.append(oldest)


def _thin_out_dormant(nodes: list[Node], now: int) -> list[Node]:
    """Keeps the dormant nodes whose turn it is. They need polling as some mounts silently send no events."""
    turn, since_ns = now // TICK_MS % _DORMANT_TICKS, _dormant_before_ns(now)
    return [
        node
        for nth, node in enumerate(nodes)
        if nth % _DORMANT_TICKS == turn or node.signature.mtime_ns >= since_ns
    ]


def _dormant_before_ns(now: int) -> int:
    return (now - _DORMANT_MS) * 1_000_000


def _is_covered(node: Node, covered: Container[str]) -> bool:
    return node.real in covered or (not isinstance(node, Folder) and _real_folder(node) in covered)


def _is_link(file: Node) -> bool:
    return file.parent is not None and _real_folder(file) != file.parent.real


def _real_folder(node: Node) -> str:
    return node.real.rpartition(os.sep)[0]


def _is_top(node: Node) -> bool:
    return isinstance(node, Folder) and node.depth <= _TOP_DEPTH


def _newest(nodes: Iterable[Node], count: int) -> list[Node]:
    return heapq.nlargest(count, nodes, key=lambda node: node.signature.mtime_ns)[::-1]
