from collections.abc import Iterator

from msgspec.structs import replace

from runfall.model import Alert
from runfall.timeline.alerts.rule import Rule, label
from runfall.timeline.session_rows import open_indexes
from runfall.timeline.streaks import LOOP_FAILURES


class Loop(Rule):
    """One call keeps failing, with no success of it and no change to a file in between."""

    kind = "loop"

    def find(self) -> Iterator[Alert]:
        for index in open_indexes(self.cache, self.session):
            for call_ids in index.streaks.loops():
                latest, tripped = index.calls[call_ids[0]].row, index.calls[call_ids[-LOOP_FAILURES]].row
                text = f"The same call failed {len(call_ids)} times: {label(latest)}"
                alert = self.alert(call_ids[-1], latest, text, tripped.end_ts or 0)
                yield replace(alert, failures=len(call_ids))
