import re
from collections.abc import Iterator
from typing import NamedTuple

from runfall.events import Observed
from runfall.model import Activity, Alert, Call, Ground
from runfall.timeline import links
from runfall.timeline.alerts.rule import Rule, duration, label
from runfall.timeline.bodies import one_line
from runfall.timeline.session_rows import active_subagents, open_calls

STUCK_FACTOR = 3  # times its usual length
BLOCKED_MS = 60_000  # on input or a lock
POLLED_MS = 120_000  # an agent that polled background work this recently is waiting for it

_SLEEP = re.compile(r"sleep (\d{1,9}(?:\.\d+)?)([smh]?)")
_UNIT_MS = {"": 1_000, "s": 1_000, "m": 60_000, "h": 3_600_000}
_CAUSES: dict[Activity | None, str] = {
    "input": "waiting for input",
    "lock": "behind a lock",
    "network": "waiting on the network",
    "listening": "listening",
    "sleeping": "sleeping",
    "busy": "busy",
}


class Verdict(NamedTuple):
    due_ts: int  # when the call is stuck, unless something changes
    reason: str
    ground: Ground


class Stuck(Rule):
    """A call or its background work makes no progress. With nothing to observe, the clock alone decides."""

    kind = "stuck"

    def find(self) -> Iterator[Alert]:
        raised = {alert.call_id: alert for alert in self.session.alerts.values() if alert.kind == self.kind}
        for call, since_ts in (*self._running(), *self._in_background()):
            old, is_unknown = raised.get(call.id), self.awaits_first_look(call.id)
            if old and (is_unknown or self._has_not_moved(call, old)):
                yield old
                continue
            verdict = None if is_unknown else min(self._verdicts(call, since_ts), default=None)
            if verdict is None or not self.has_come(max(verdict.due_ts, self._sleeps_until(call, since_ts))):
                continue
            text = f"{verdict.reason}: {label(call)}"
            alert = self.alert(call.id, call, text, verdict.due_ts, verdict.ground)
            # A file not yet read may show that the call is over, or that it is always slow.
            if not self.cache.indexing or alert.id in self.session.alerts:
                yield alert

    def _has_not_moved(self, call: Call, old: Alert) -> bool:
        """Whether a call that was stuck before a restart has been quiet since the probe found it again."""
        seen, output = self.cache.observations.get(call.id), self.session.output(call.id)
        if seen is None or seen.quiet_since is None or (output and output.ts > old.start_ts):
            return False
        return old.ground == "observed" and old.start_ts < seen.quiet_since <= self.first_look_ts(call.id)

    def _verdicts(self, call: Call, since_ts: int) -> Iterator[Verdict]:
        patience, usual_ms = self.cache.settings.stuck_after_ms, call.usual_ms
        seen, output = self.cache.observations.get(call.id), self.session.output(call.id)
        printed_ts = max(since_ts, output.ts if output else 0)
        overdue_ts = max(printed_ts + patience, since_ts + STUCK_FACTOR * (usual_ms or 0))
        usually = "" if usual_ms is None else f", usually {duration(usual_ms)}"
        silent = f"No output for over {duration(patience)}{usually}"
        if seen is None and output is None:
            running = f"Running for over {duration(overdue_ts - since_ts)}{usually}"
            yield Verdict(overdue_ts, f"{running}, going by the clock alone", "inferred")
        elif seen is None:
            yield Verdict(overdue_ts, f"{silent}, going by the clock alone", "inferred")
        else:
            if seen.quiet_since is not None:
                limit = min(patience, BLOCKED_MS) if seen.activity in ("input", "lock") else patience
                reason = f"No progress for over {duration(limit)}{_cause(seen)}"
                yield Verdict(max(seen.quiet_since, printed_ts) + limit, reason, "observed")
            if usual_ms is not None:
                yield Verdict(overdue_ts, f"{silent}{_cause(seen)}", "observed")

    def _sleeps_until(self, call: Call, since_ts: int) -> int:
        """A plain sleep gets its own length, and as long again as any call gets to wake up from it."""
        seen, plain = self.cache.observations.get(call.id), _SLEEP.fullmatch(call.summary)
        until_ts = since_ts + round(float(plain[1]) * _UNIT_MS[plain[2]]) if plain else 0
        until_ts = max(until_ts, (seen.sleep_until if seen else None) or 0)
        return until_ts and until_ts + min(self.cache.settings.stuck_after_ms, BLOCKED_MS)

    def _running(self) -> Iterator[tuple[Call, int]]:
        """The open calls that wait for nothing else, each with the time from which it counts."""
        session, lineage = self.session, self.evidence.lineage
        calls = open_calls(self.cache, session) if session.is_active else []
        is_waiting = bool(session.row and session.row.state == "waiting") or any(
            each.process.state == "waiting" for each in lineage[1:]
        )
        waited_until = max(each.process.waited_until for each in lineage)
        scripts = {call.parent_call_id for call in calls}
        started = {call.id for call in calls if call.exec_ts or call.progress}
        first_started = min((call.index for call in calls if call.id in started), default=None)
        for call in calls:
            is_queued = first_started is not None and first_started < call.index
            if (
                call.id in scripts
                or call.polls_call_id
                or self._awaits_person(call)
                or (call.id not in started and (is_waiting or is_queued))
            ):
                continue
            quiet_since = self._subagent_quiet_since(call) if call.family == "subagent" else 0
            if quiet_since is not None:
                yield call, max(self._began_ts(call), 0 if call.exec_ts else waited_until, quiet_since)

    def _in_background(self) -> Iterator[tuple[Call, int]]:
        """Work that cannot be observed may be a server, so it counts only while its agent waits for it."""
        cache, session = self.cache, self.session
        polled = (
            {call.polls_call_id for call in open_calls(cache, session)} if session.facts.background else ()
        )
        for call_id, polled_ts in session.facts.background.items():
            if self.awaits_first_look(call_id):
                counts = True  # so that an alert outlasts a restart
            elif seen := cache.observations.get(call_id):
                counts = seen.activity != "listening"
            else:
                counts = session.is_active and (call_id in polled or not self.has_come(polled_ts + POLLED_MS))
            call = cache.call_row(session, call_id) if counts else None
            # A script stands for the command that it has left running, as the polls are of the script.
            if call and call.parent_call_id not in session.facts.background:
                yield call, self._began_ts(call)

    def _awaits_person(self, call: Call) -> bool:
        """An agent may record that a call runs before it asks about it."""
        approval, item = self.session.approval(call.id), self.cache.find_call(self.session, call.id)
        return approval.end_ts is None if approval else bool(item and item.start and item.start.asks_person)

    def _began_ts(self, call: Call) -> int:
        approval = self.session.approval(call.id)
        approved_ts = (approval.end_ts if approval else None) or 0
        return self.cache.believed(self.session, max(call.exec_ts or call.start_ts, approved_ts))

    def _subagent_quiet_since(self, call: Call) -> int | None:
        """`None` while the subagent has a call of its own open, as the alert is then about that call."""
        cache = self.cache
        if call.child_session_id:
            children = list(links.active_children(cache, self.session, call.id))
        else:
            children = list(active_subagents(cache, self.session))
        if any(open_calls(cache, each) or any(active_subagents(cache, each)) for each in children):
            return None
        return max((each.facts.life_ts for each in children), default=0)


def _cause(seen: Observed) -> str:
    cause = _CAUSES.get(seen.activity)
    detail = f" ({one_line(seen.detail, 80)})" if seen.detail else ""
    return f", {cause}{detail}" if cause else detail
