from collections.abc import Iterator

from runfall.model import Alert
from runfall.timeline.alerts.rule import Rule, duration, plain_error
from runfall.timeline.bodies import one_line
from runfall.timeline.items import RequestFailure
from runfall.timeline.sorted_list import tail

FAILING_MS = 30_000
MANY_FAILURES = 3


class Retrying(Rule):
    """Requests to the model have been failing, and it has not spoken since."""

    kind = "retrying"

    def find(self) -> Iterator[Alert]:
        session = self.session
        run_id = session.run_ids[session.turns[-1].id]
        if not (session.is_active and run_id in session.facts.open_runs):
            return
        since = max(session.facts.extent.spoke_place + 1, session.turns[-1].place)
        items = (session.items[item_id] for _, item_id in tail(session.failures, since))
        # A reply may be placed where its request was first made, and so before the failures that it overcame.
        spoke_ts = min(session.facts.extent.spoke_ts, self.cache.step.now)
        failures = [item for item in items if isinstance(item, RequestFailure) and item.ts >= spoke_ts]
        if not failures:
            return
        first, last = failures[0], failures[-1]
        due_ts = first.ts + FAILING_MS
        # After one or two quick failures, silence is more likely a long reply that is on its way.
        is_failing = max(last.ts, last.retry_ts or 0) >= due_ts or len(failures) >= MANY_FAILURES
        if is_failing and self.has_come(due_ts):
            attempt = last.attempt or len(failures)
            text = (
                f"Requests to the model have been failing for over {duration(FAILING_MS)} (attempt {attempt})"
            )
            if cause := next((each.cause for each in reversed(failures) if each.cause), None):
                text += f": {one_line(plain_error(cause), 200)}"
            yield self.alert(first.id, self.cache.run(session, run_id).row, text, due_ts)
