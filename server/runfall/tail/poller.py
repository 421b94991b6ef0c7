"""Decides what to `stat` on each tick: a bounded number of nodes, the likeliest to change most often."""

import heapq
from collections import deque
from collections.abc import Iterable
from itertools import islice

from runfall.tail.tree import Folder, Node, Tree

TICK_MS = 400

_HOT_FILES = 96
_HOT_FOLDERS = 48
_TOP_DEPTH = 2  # folders this near the root gain new sessions without any warning
_TOP_FOLDERS = 192
_WARM = 400  # what was hot before
_WARM_PER_TICK = 16
_COLD_PER_TICK = 40
_UNHEARD_PER_TICK = 1000
_ROUND_TICKS = 10  # the least that a round through everything takes
_DORMANT_MS = 86_400_000  # without a change
_DORMANT_TICKS = 5
_FEW_NODES = 64  # cost too little to be worth sparing


class StatPoller:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        # Each is an ordered set, with the latest last.
        self._files: dict[Node, None] = {}
        self._folders: dict[Node, None] = {}
        self._top: dict[Node, None] = {}
        self._unheard: dict[Node, None] = {}
        self._warm: deque[Node] = deque(maxlen=_WARM)
        self._cold: list[Node] = []
        self._ticks = 0
        self._folders_changed = False

    def seed(self) -> None:
        """Ranks what was found at the start by when it was written."""
        nodes = self._tree.nodes.values()
        top = _newest((node for node in nodes if _is_top(node)), _TOP_FOLDERS)
        for node in (*top, *_newest(nodes, _WARM)):
            self.promote(node)

    def promote(self, node: Node) -> None:
        """A node changed, so more is likely: in it, around it, and in a folder that is named after it."""
        self._touch(node)
        self._folders_changed |= isinstance(node, Folder) or node.parent is None
        if node.parent and not isinstance(node, Folder):
            namesake = self._tree.nodes.get(node.real.rpartition(".")[0])
            if isinstance(namesake, Folder):
                for each in (namesake, *islice(namesake.children.values(), 8)):
                    if isinstance(each, Folder):
                        self._touch(each)
        while node.parent:
            node = node.parent
            self._touch(node)

    def folders_changed(self) -> bool:
        """Whether `folders` may have, since this was last asked."""
        changed, self._folders_changed = self._folders_changed, False
        return changed

    def folders(self) -> list[Node]:
        """Where file events are worth asking for: in the hot folders, or on a source that is one file."""
        return [node for node in (self._tree.root, *self._top, *self._folders) if node and not node.removed]

    def recheck_watched(self) -> None:
        """File events may have been lost, so all that they would have told of is checked soon."""
        for folder in self.folders():
            if isinstance(folder, Folder):
                self._unheard |= dict.fromkeys(filter(None, folder.children.values()))

    def tick(self, now: int, *, is_watched: bool) -> None:
        tree = self._tree
        tree.check_root(now)
        warm = list(islice(self._warm, _WARM_PER_TICK))
        self._warm.rotate(-len(warm))
        hot = [*self._top, *self._folders, *self._files]
        for node in (
            *(_sparing_the_dormant(hot, now) if is_watched and len(hot) > _FEW_NODES else hot),
            *warm,
        ):
            tree.check(node, now)
        for node in list(islice(self._unheard, _UNHEARD_PER_TICK)):
            del self._unheard[node]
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

    def _touch(self, node: Node) -> None:
        if _is_top(node):
            tier, room = self._top, _TOP_FOLDERS
        elif isinstance(node, Folder):
            tier, room = self._folders, _HOT_FOLDERS
        else:
            tier, room = self._files, _HOT_FILES
        self._folders_changed |= node not in tier and isinstance(node, Folder)
        tier.pop(node, None)
        if not node.removed:
            tier[node] = None
        if len(tier) > room:
            oldest = next(iter(tier))
            del tier[oldest]
            self._warm.append(oldest)


def _sparing_the_dormant(nodes: list[Node], now: int) -> list[Node]:
    """The dormant take turns. File events should tell of them, but some mounts silently send none."""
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
