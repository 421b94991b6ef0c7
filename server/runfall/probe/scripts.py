"""Gives a script's commands calls of their own while they run. The agent's record later overrules these."""

from collections.abc import Sequence

from runfall.events import CallBegan, CallEnded, Timing
from runfall.probe.matching import SETTLED_MS, Child, unquoted
from runfall.probe.table import START_SLACK_MS
from runfall.processes import Scripts
from runfall.store.open_work import OpenCall


def script_of(child: Child, calls: Sequence[OpenCall], scripts: Scripts, now: int) -> OpenCall | None:
    """The script that started `child`, if that has no call yet and only one script can have."""
    if not child.call_id or any(call.row.native_id == child.call_id for call in calls):
        return None
    if not child.command:
        return None  # a process shows no arguments while it changes its program
    possible = [
        call
        for call in calls
        if (call.row.name, call.native_sessions[0]) == (scripts.tool, child.session)
        and not call.row.polls_call_id
        and child.started_ts >= call.row.start_ts - START_SLACK_MS
    ]
    naming = [call for call in possible if unquoted(child.command) in unquoted(str(call.input))]
    if not naming and now - child.started_ts < SETTLED_MS:
        return None  # its script may be unread yet, while the one before still looks open
    found = naming or [call for call in possible if call.task is None]
    return found[0] if len(found) == 1 else None


def announcement(child: Child, script: OpenCall, scripts: Scripts) -> CallBegan:
    assert child.call_id is not None
    return CallBegan(
        session=script.session,
        key=child.call_id,
        ts=max(child.started_ts, script.row.start_ts + 1),
        name=scripts.command_tool,
        input={scripts.command_field: child.command},
        timing=Timing.INFERRED,
        parent_key=script.key,
    )


def outliving(call: OpenCall, now: int) -> CallEnded:
    """A command that runs on after its script has returned is background work, named by its key."""
    return CallEnded(
        session=call.session, key=call.key, ts=now, status="ok", timing=Timing.INFERRED, task=call.key
    )
