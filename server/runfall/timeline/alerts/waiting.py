from collections.abc import Iterator

from runfall.model import Alert, Call
from runfall.timeline.alerts.rule import Rule, label
from runfall.timeline.bodies import one_line
from runfall.timeline.session import CachedSession
from runfall.timeline.session_rows import active_subagents, call_awaiting_person, open_calls
from runfall.timeline.waits import awaited_call

MAX_DEPTH = 8


class Waiting(Rule):
    """The agent waits for an approval or an answer."""

    kind = "waiting"

    def find(self) -> Iterator[Alert]:
        session, row = self.session, self.session.row
        if row is None or row.state != "waiting":
            return
        call = call_awaiting_person(self.cache, session) or self._awaited(session, row.state_ts, MAX_DEPTH)
        approval, start_ts = session.approval(call.id) if call else None, row.state_ts
        ground = approval.ground if approval and session.process.state != "waiting" else "recorded"
        # The process and the transcript tell of one wait at slightly different times: it stays one alert.
        for old in session.alerts.values():
            is_same_call = call is None or old.call_id in (None, call.id)
            if old.kind == self.kind and is_same_call and session.process.waited_until <= old.start_ts:
                start_ts = old.start_ts
                if call is None and old.call_id:  # answered, and the process has yet to say so
                    yield old
                    return
        head = "Waiting for you" if ground == "recorded" else "Likely waiting for you"
        if row.waiting_for:
            head += f" ({one_line(row.waiting_for, 60)})"
        yield self.alert(str(start_ts), call, f"{head}: {label(call)}" if call else head, start_ts, ground)

    def _awaited(self, session: CachedSession, ts: int, depth: int) -> Call | None:
        call = awaited_call(open_calls(self.cache, session), ts)
        if depth and (call is None or call.family == "subagent"):
            inner = (self._awaited(child, ts, depth - 1) for child in active_subagents(self.cache, session))
            # The agent asks as soon as a call is made, so an older call of another subagent is running.
            return max(filter(None, inner), key=lambda each: (each.start_ts, each.id), default=call)
        return call
