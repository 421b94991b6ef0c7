"""A run in memory: its row and, once it is needed, the items in its range."""

from bisect import insort

from msgspec import Struct, field

from runfall.model import Call, Run
from runfall.timeline.items import CallItem, RunItem, Text, TurnEnd
from runfall.timeline.run_index import RunIndex
from runfall.timeline.sorted_list import remove
from runfall.timeline.time_spent import TimeSplit
from runfall.timeline.waits import Waits


class CallState(Struct, eq=False, gc=False):
    """A call's row as it was last published. A fork's copy has none."""

    row: Call | None = None
    live: bool = False
    progress_ts: int = 0  # when its progress last changed


class RunContents(Struct, eq=False):
    items: dict[str, RunItem] = field(default_factory=dict)
    order: list[tuple[int, str]] = field(default_factory=list)  # place, id
    copies: set[str] = field(default_factory=set)  # items that another session owns
    calls: dict[str, CallState] = field(default_factory=dict)
    index: RunIndex = field(default_factory=RunIndex)
    waits: Waits = field(default_factory=Waits)
    time: TimeSplit = field(default_factory=TimeSplit)
    judged_by: object = None  # the evidence that its unanswered calls were last derived from

    def add(self, item: RunItem, is_copy: bool) -> None:
        """A call enters the index when its row is derived."""
        self.items[item.id] = item
        insort(self.order, (item.place, item.id))
        if is_copy:
            self.copies.add(item.id)
        elif type(item) is not CallItem:
            self._toggle(item, True)

    def remove(self, item_id: str) -> None:
        item = self.items.pop(item_id)
        remove(self.order, (item.place, item_id))
        if item_id in self.copies:
            self.copies.remove(item_id)
        elif type(item) is CallItem:
            self.index.drop_call(item_id)
        else:
            self._toggle(item, False)

    def _toggle(self, item: RunItem, present: bool) -> None:
        if type(item) is Text:
            self.index.toggle_text(item, present)
        elif type(item) is TurnEnd:
            self.index.toggle_end(item, present)


class CachedRun(Struct, eq=False):
    """`row` is `None` while there is nothing to show: no prompt of its own and no work."""

    id: str
    row: Run | None = None
    live: bool = False
    contents: RunContents | None = None
