"""Reads what a parent's rollout says of its subagents. It names each by a thread id or by a task path."""

from runfall.agents.fields import Json, json_object
from runfall.events import CallEnded, Event, Outcome, Spawned, TaskEnded

SPAWN_TOOL = "spawn_agent"
WAIT_TOOL = "wait_agent"

_FINAL_STATES: dict[str, Outcome] = {"completed": "ok", "errored": "error", "shutdown": "interrupted"}


def link_key(parent: str, path: str) -> str:
    return f"{parent}{path}"


def launched(spawn: CallEnded, linked: bool) -> list[Event]:
    """Names the subagent as the call's background work, and links it unless an item already has."""
    match json_object(spawn.result or ""):
        case {"agent_id": str(child)}:
            spawn.task = child
            link = Spawned(session=spawn.session, key=spawn.key, child=child)
        case {"task_name": str(path)}:
            spawn.task = path
            link = Spawned(session=spawn.session, key=spawn.key, token=link_key(spawn.session, path))
        case _:
            return []
    return [] if linked else [link]


def reported_ends(session: str, report: str, ts: int) -> list[TaskEnded]:
    """The subagents that a notification, or the output of a wait, reports as finished."""
    states: Json = {}
    match json_object(
        report.removeprefix("<subagent_notification>").removesuffix("</subagent_notification>")
    ):
        case {"agent_path": str(agent), "status": state} | {"agent_id": str(agent), "status": state}:
            states = {agent: state}
        case {"status": dict(by_agent)}:
            states = by_agent
    return [
        TaskEnded(session=session, task=agent, ts=ts, status=outcome)
        for agent, state in states.items()
        for name, outcome in _FINAL_STATES.items()
        if state == name or (isinstance(state, dict) and name in state)
    ]
