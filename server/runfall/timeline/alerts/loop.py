from collections.abc import Iterator
from itertools import islice, takewhile

from msgspec.structs import replace

from runfall.model import Alert
from runfall.timeline.alerts.rule import Rule, label
from runfall.timeline.run import RunContents
from runfall.timeline.run_index import IndexedCall
from runfall.timeline.streaks import LOOP_FAILURES

# A loop often has one other call in each round, such as a look at the file.
OTHER_CALLS = 2
MOVED_ON_MS = 30_000


class Loop(Rule):
    """One call keeps failing, with no success of it and no change to a file in between.

    The alert ends once the agent has moved on to other calls.
    """

    kind = "loop"

    def find(self) -> Iterator[Alert]:
        cache, session = self.cache, self.session
        for run_id in sorted(session.facts.open_runs) if session.is_active else ():
            contents = cache.contents(session, cache.run(session, run_id))
            calls = contents.index.calls
            for call_ids in contents.index.streaks.loops():
                latest, tripped = calls[call_ids[0]], calls[call_ids[-LOOP_FAILURES]].row
                if not self._has_moved_on(contents, latest):
                    text = f"The same call failed {len(call_ids)} times: {label(latest.row)}"
                    alert = self.alert(call_ids[-1], latest.row, text, tripped.end_ts or 0)
                    yield replace(alert, failures=len(call_ids))

    def _has_moved_on(self, contents: RunContents, failure: IndexedCall) -> bool:
        later = takewhile(lambda each: each[0] > failure.row.index, reversed(contents.order))
        calls = filter(None, (contents.index.calls.get(item_id) for _, item_id in later))
        others = (
            each for each in calls if each.row.status != "error" and _signature(each) != _signature(failure)
        )
        count = len(list(islice(others, OTHER_CALLS)))
        return count == OTHER_CALLS or (count > 0 and self.has_come((failure.row.end_ts or 0) + MOVED_ON_MS))


def _signature(call: IndexedCall) -> str | None:
    return call.item.start.signature if call.item.start else None
