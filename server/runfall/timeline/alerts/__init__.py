"""What wants the person's attention now. An alert lasts as long as its rule finds it.

For a new kind, add it to `AlertKind`, write its `Rule` in a module here, and list that in `RULES`.
"""

from msgspec.structs import replace

from runfall.timeline.alerts.conflict import Conflict
from runfall.timeline.alerts.died import Died
from runfall.timeline.alerts.loop import Loop
from runfall.timeline.alerts.retrying import Retrying
from runfall.timeline.alerts.rule import Rule
from runfall.timeline.alerts.stuck import Stuck
from runfall.timeline.alerts.waiting import Waiting
from runfall.timeline.alerts.your_turn import Failed, Finished
from runfall.timeline.cache import SessionCache
from runfall.timeline.evidence import Evidence
from runfall.timeline.session import CachedSession

RULES: tuple[type[Rule], ...] = (Waiting, Stuck, Loop, Retrying, Conflict, Died, Finished, Failed)


def update(cache: SessionCache, session: CachedSession, evidence: Evidence) -> None:
    is_known = session.row is not None and session.row.state != "stale" and not session.row.unreachable
    rules = (rule(cache, session, evidence) for rule in RULES if is_known)
    due = {alert.id: alert for rule in rules for alert in rule.find()}
    changed = cache.step.changes.alerts
    for alert in session.alerts.values():
        if alert.id not in due:
            changed[alert.id] = replace(alert, end_ts=max(alert.start_ts, cache.step.now))
    for alert in due.values():
        if alert != session.alerts.get(alert.id):
            changed[alert.id] = alert
    session.alerts = due
