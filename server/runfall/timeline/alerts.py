"""What wants the person's attention now. An alert lasts as long as its cause can be derived."""

from collections.abc import Iterator

from msgspec.structs import replace

from runfall import ids
from runfall.model import Alert, AlertKind, Call, Session
from runfall.timeline.bodies import one_line
from runfall.timeline.evidence import Evidence
from runfall.timeline.records import RunRecord, SessionRecord
from runfall.timeline.session_rows import active_helpers, open_calls, open_runs
from runfall.timeline.waits import awaited_call
from runfall.timeline.workspace import Workspace

STUCK_FACTOR = 3  # times its usual length
LOOP_FAILURES = 3


def update(space: Workspace, session: SessionRecord, evidence: Evidence) -> None:
    due = {alert.id: alert for alert in _due(space, session, evidence)}
    for alert in session.alerts.values():
        if alert.id not in due:
            space.step.changes.alerts[alert.id] = replace(alert, end_ts=max(alert.start_ts, space.step.now))
    for alert in due.values():
        if alert != session.alerts.get(alert.id):
            space.step.changes.alerts[alert.id] = alert
    session.alerts = due


def _due(space: Workspace, session: SessionRecord, evidence: Evidence) -> Iterator[Alert]:
    row = session.row
    if row is None or row.state not in ("working", "waiting"):
        return
    if row.state == "waiting":
        yield _waiting(space, session, row)
    # A file not yet read may show that a call is over, that its subagent works, or that it is always slow.
    stuck = _stuck(space, session, evidence)
    yield from (alert for alert in stuck if not space.indexing or alert.id in session.alerts)
    for run in open_runs(space, session):
        yield from _loops(run)


def _waiting(space: Workspace, session: SessionRecord, row: Session) -> Alert:
    call = _awaited(space, session, row.state_ts)
    start_ts = row.state_ts
    # The process and the transcript tell of one wait at slightly different times: it stays one alert.
    for old in session.alerts.values():
        is_same_call = call is None or old.call_id in (None, call.id)
        if old.kind == "waiting" and is_same_call and session.facts.waited_until <= old.start_ts:
            start_ts = old.start_ts
    reason = f"Waiting for you ({one_line(row.waiting_for, 60)})" if row.waiting_for else "Waiting for you"
    text = f"{reason}: {_label(call)}" if call else reason
    return _alert(session.id, "waiting", str(start_ts), call, text, start_ts)


def _awaited(space: Workspace, session: SessionRecord, ts: int, depth: int = 8) -> Call | None:
    call = awaited_call(open_calls(space, session), ts)
    if depth and (call is None or call.family == "subagent"):
        inner = (_awaited(space, helper, ts, depth - 1) for helper in active_helpers(space, session))
        return next(filter(None, inner), call)
    return call


def _stuck(space: Workspace, session: SessionRecord, evidence: Evidence) -> Iterator[Alert]:
    calls, helpers = open_calls(space, session), active_helpers(space, session)
    is_waiting = any(each.facts.process.state == "waiting" for each in evidence.lineage[1:]) or _is_waiting(
        session
    )
    waited_until = max(each.facts.waited_until for each in evidence.lineage)
    scripts = {call.parent_call_id for call in calls}
    first_running = min((call.index for call in calls if call.exec_ts), default=None)
    for call in calls:
        is_queued = first_running is not None and first_running < call.index
        if call.id in scripts or (call.exec_ts is None and (is_waiting or is_queued)):
            continue
        since_ts = call.exec_ts or max(call.start_ts, waited_until)
        if call.family == "subagent":
            inner = [each for each in helpers if call.child_session_id in (None, each.id)]
            if any(open_calls(space, each) or active_helpers(space, each) for each in inner):
                continue
            since_ts = max(since_ts, *(each.facts.life_ts for each in inner), 0)
        patience = max(space.settings.stuck_after_ms, STUCK_FACTOR * (call.usual_ms or 0))
        if space.step.now < since_ts + patience:
            space.wake_at(session, since_ts + patience)
            continue
        usually = f", usually {_duration(call.usual_ms)}" if call.usual_ms is not None else ""
        text = f"Running for over {_duration(patience)}{usually}: {_label(call)}"
        yield _alert(session.id, "stuck", call.id, call, text, since_ts + patience)


def _is_waiting(session: SessionRecord) -> bool:
    return session.row is not None and session.row.state == "waiting"


def _loops(run: RunRecord) -> Iterator[Alert]:
    """Failures of one call, with no success of it and no change to a file since."""
    streaks: dict[str, list[Call]] = {}  # latest first
    cured: set[str] = set()
    for call in sorted(run.calls.values(), key=lambda call: call.row.index if call.row else 0)[::-1]:
        row, ask = call.row, call.facts.ask
        if row and ask and row.status == "error" and ask.signature not in cured:
            streaks.setdefault(ask.signature, []).append(row)
        elif row and ask and row.status == "ok":
            if row.family == "write":
                break
            cured.add(ask.signature)
    for streak in streaks.values():
        if len(streak) >= LOOP_FAILURES:
            latest, tripped = streak[0], streak[-LOOP_FAILURES]
            text = f"The same call failed {len(streak)} times: {_label(latest)}"
            alert = _alert(latest.session_id, "loop", streak[-1].id, latest, text, tripped.end_ts or 0)
            yield replace(alert, failures=len(streak))


def _alert(session_id: str, kind: AlertKind, key: str, call: Call | None, text: str, start_ts: int) -> Alert:
    return Alert(
        id=session_id + ids.suffix(kind, key),
        session_id=session_id,
        call_id=call.id if call else None,
        kind=kind,
        text=text,
        start_ts=start_ts,
    )


def _label(call: Call) -> str:
    return one_line(f"{call.name} {call.summary}", 160)


def _duration(ms: int) -> str:
    minutes, seconds = divmod(round(ms / 1000), 60)
    if not minutes:
        return f"{seconds}s" if seconds else f"{ms}ms"
    return f"{minutes}m {seconds}s" if seconds else f"{minutes}m"
