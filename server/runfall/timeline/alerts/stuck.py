from collections.abc import Iterator

from runfall.model import Alert, Call
from runfall.timeline import links
from runfall.timeline.alerts.rule import Rule, duration, label
from runfall.timeline.session_rows import active_subagents, open_calls

STUCK_FACTOR = 3  # times its usual length


class Stuck(Rule):
    """A call has run for longer than `--stuck-after`, and far longer than it usually does."""

    kind = "stuck"

    def find(self) -> Iterator[Alert]:
        cache = self.cache
        for call, since_ts in self._running():
            patience = max(cache.settings.stuck_after_ms, STUCK_FACTOR * (call.usual_ms or 0))
            if cache.step.now < since_ts + patience:
                cache.wake_at(self.session, since_ts + patience)
                continue
            usually = f", usually {duration(call.usual_ms)}" if call.usual_ms is not None else ""
            text = f"Running for over {duration(patience)}{usually}: {label(call)}"
            alert = self.alert(call.id, call, text, since_ts + patience)
            # A file not yet read may show that the call is over, or that it is always slow.
            if not cache.indexing or alert.id in self.session.alerts:
                yield alert

    def _running(self) -> Iterator[tuple[Call, int]]:
        """The open calls that wait for nothing else, each with the time from which it counts."""
        session, lineage = self.session, self.evidence.lineage
        calls = open_calls(self.cache, session)
        is_waiting = bool(session.row and session.row.state == "waiting") or any(
            each.process.state == "waiting" for each in lineage[1:]
        )
        waited_until = max(each.process.waited_until for each in lineage)
        scripts = {call.parent_call_id for call in calls}
        first_running = min((call.index for call in calls if call.exec_ts), default=None)
        for call in calls:
            is_queued = first_running is not None and first_running < call.index
            if call.id in scripts or (call.exec_ts is None and (is_waiting or is_queued)):
                continue
            quiet_since = self._subagent_quiet_since(call) if call.family == "subagent" else 0
            if quiet_since is not None:
                began_ts = min(call.exec_ts or call.start_ts, session.facts.heard_ts)  # never in the future
                yield call, max(began_ts, 0 if call.exec_ts else waited_until, quiet_since)

    def _subagent_quiet_since(self, call: Call) -> int | None:
        """`None` while the subagent has a call of its own open, as the alert is then about that call."""
        cache = self.cache
        child = links.child_of(cache, self.session, call.id)
        children = [child] if child else list(active_subagents(cache, self.session))
        children = [each for each in children if each.is_active]
        if any(open_calls(cache, each) or any(active_subagents(cache, each)) for each in children):
            return None
        return max((each.facts.life_ts for each in children), default=0)
