from collections.abc import Iterator

from runfall.model import Alert, Call, Run
from runfall.timeline.alerts.rule import Rule, label
from runfall.timeline.session import CachedSession


class Died(Rule):
    """The agent's process went while a run was open."""

    kind = "died"

    def find(self) -> Iterator[Alert]:
        cache, session = self.cache, self.session
        if session.parent_id or session.is_active or not session.run_order:
            return
        run = cache.run(session, session.run_order[-1])
        if not (run.row and ended_by_death(session, run.row) and self.is_recent(run)):
            return
        index = cache.contents(session, run).index
        unanswered = [index.calls[call_id].row for call_id in index.unanswered]
        call = max(unanswered + index.subagents_since(run.row.end_ts), key=_order, default=None)
        text = "The agent died while it waited for the model"
        if call:
            seen = cache.observations.get(call.id)
            orphan = f", and left its command running (pid {seen.pid})" if seen and seen.pid else ""
            text = f"The agent died during a call{orphan}: {label(call)}"
        yield self.alert(f"{run.id} {run.row.end_ts}", call or run.row, text, run.row.end_ts, "observed")


def ended_by_death(session: CachedSession, run: Run) -> bool:
    return any(death.watched and death.ts == run.end_ts for death in session.process.deaths)


def _order(call: Call) -> tuple[int, str]:
    return call.index, call.id
