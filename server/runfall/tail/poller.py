"""Decides what to `stat` on each tick: a bounded number of nodes, the likeliest to change most often.

Hot nodes changed last, and are checked on every tick. Warm ones have dropped out of the hot sets, and take
turns. All nodes, called cold, are checked round-robin.
"""

import heapq
from collections import deque
from collections.abc import Iterable
from itertools import islice

from runfall.tail.tree import Folder, Node, Tree

TICK_MS = 400

_HOT_FILES = 96
_HOT_FOLDERS = 48
_TOP_DEPTH = 2  # new sessions appear in folders this near the root, however long they were quiet
_TOP_FOLDERS = 192
_WARM_NODES = 400
_WARM_PER_TICK = 16
_COLD_PER_TICK = 40
_RECHECKS_PER_TICK = 1000
_ROUND_TICKS = 10  # the least time between the starts of two rounds through all nodes
_DORMANT_MS = 86_400_000  # a node is dormant after this long without a change
_DORMANT_TICKS = 5  # a dormant node is checked once in this many
_FEW_NODES = 64  # up to this many hot nodes are all checked on every tick, dormant or not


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
        self._ticks = 0
        self._folders_changed = False

    def seed(self) -> None:
        """Ranks what was found at the start by when it was written."""
        nodes = self._tree.nodes.values()
        top = _newest((node for node in nodes if _is_top(node)), _TOP_FOLDERS)
        for node in (*top, *_newest(nodes, _WARM_NODES)):
            self.promote(node)

    def promote(self, node: Node) -> None:
        """Makes a changed node hot, with its ancestors and any folder that is named after it."""
        self._make_hot(node)
        self._folders_changed |= isinstance(node, Folder) or node.parent is None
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
        """The nodes to watch for file events: the hot folders, and the root, which may be a file."""
        return [node for node in (self._tree.root, *self._top, *self._folders) if node and not node.removed]

    def recheck_watched(self) -> None:
        """Schedules a check of everything in the watched folders, because file events may have been lost."""
        for folder in self.folders():
            if isinstance(folder, Folder):
                self._rechecks |= dict.fromkeys(filter(None, folder.children.values()))

    def tick(self, now: int, *, is_watched: bool) -> None:
        tree = self._tree
        tree.check_root(now)
        warm = list(islice(self._warm, _WARM_PER_TICK))
        self._warm.rotate(-len(warm))
        hot = [*self._top, *self._folders, *self._files]
        for node in (
            *(_thin_out_dormant(hot, now) if is_watched and len(hot) > _FEW_NODES else hot),
            *warm,
        ):
            tree.check(node, now)
        for node in list(islice(self._rechecks, _RECHECKS_PER_TICK)):
            del self._rechecks[node]
            tree.check(node, now)
        self._ticks += 1
        if self._ticks >= _ROUND_TICKS and not self._cold:
            self._ticks, self._cold = 0, list(tree.nodes.values())
        for _ in range(min(len(self._cold), _COLD_PER_TICK)):
            node = self._cold.pop()
            tree.check(node, now)
            # A folder's time does not move when its permissions or a link's target do, nor on every mount.
            if isinstance(node, Folder):
                tree.relist(node)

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
    turn, since_ns = now // TICK_MS % _DORMANT_TICKS, (now - _DORMANT_MS) * 1_000_000
    return [
        node
        for nth, node in enumerate(nodes)
        if nth % _DORMANT_TICKS == turn or node.signature.mtime_ns >= since_ns
    ]


def _is_top(node: Node) -> bool:
    return isinstance(node, Folder) and node.depth <= _TOP_DEPTH


def _newest(nodes: Iterable[Node], count: int) -> list[Node]:
    return heapq.nlargest(count, nodes, key=lambda node: node.signature.mtime_ns)[::-1]
