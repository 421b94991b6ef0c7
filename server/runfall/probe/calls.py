"""Follows the open calls of one agent: their commands, and what it means that one has no process."""

from collections.abc import Collection, Container, Iterator, Sequence

import psutil

from runfall.events import Event, TaskEnded, Waited
from runfall.model import Ground
from runfall.probe import table
from runfall.probe.command import Command, find_copied_output
from runfall.probe.matching import Child, Wanted, ties
from runfall.probe.scripts import announcement, outliving, script_of
from runfall.probe.session import SessionWatch
from runfall.probe.table import START_SLACK_MS, ProcessTable
from runfall.processes import ProcessSpec
from runfall.source import Agent
from runfall.store.open_work import OpenCall
from runfall.toolspec import command_line, spec_of

NO_PROCESS_MS = 3_000  # a command that has not begun by then waits for approval
OPEN_EDIT_MS = 5_000
UNTOLD_MS = 3_000  # for the agent to say itself how its background work ended


class CallWatch:
    def __init__(self, agent: Agent, spec: ProcessSpec, processes: ProcessTable) -> None:
        self.commands: dict[str, Command] = {}  # by the id of their call
        self._agent, self._spec, self._processes = agent, spec, processes
        self._absent_since: dict[str, int] = {}  # for how long each call has been seen with no process
        self._held_ts: dict[str, int] = {}  # when each call last had another reason not to run

    def look(
        self, sessions: Collection[SessionWatch], now: int, *, indexing: bool, told: Container[str]
    ) -> Iterator[Event]:
        """While history is `indexing`, a call may look open whose end is unread, so absence means nothing.

        Nor is absence taken for a wait in the sessions of which the agent has `told` whether they wait.
        """
        open_ids = {call.row.id for session in sessions for call in session.work.calls}
        yield from self._drop_closed(open_ids)
        living = [session for session in sessions if session.owners and session.work.calls]
        children = self._children(living)
        yield from self._tie(living, children, now)
        if self._spec.output and self._spec.copies_output:
            find_copied_output(self.commands.values(), self._spec.output, now)
        for call_id, command in self.commands.items():
            yield from command.look(self._processes, now, is_open=call_id in open_ids)
        taken = {command.process for command in self.commands.values()}
        children = [child for child in children if child.process not in taken]
        for session in living:
            yield from self._follow_scripts(session, children, now)
            if session.is_certain and not indexing:
                for call in session.work.calls:
                    if call.task or call.native_sessions[0] not in told:
                        yield from self._judge_absence(session, call, children, now)

    def _drop_closed(self, open_ids: set[str]) -> Iterator[Event]:
        """A command that has outlived its agent is followed until it ends."""
        for call_id in self.commands.keys() - open_ids:
            command = self.commands[call_id]
            if command.ended_ts is not None or table.is_alive(command.agent):
                yield from self.commands.pop(call_id).withdraw()
        for times in (self._absent_since, self._held_ts):
            for call_id in times.keys() - open_ids:
                del times[call_id]

    def _children(self, sessions: Sequence[SessionWatch]) -> list[Child]:
        """The children that no call has yet. Only those that began after an open call are read."""
        since: dict[psutil.Process, int] = {}
        for session in sessions:
            for call in filter(self._lacks_process, session.work.calls):
                for owner in session.owners:
                    since[owner] = min(call.row.start_ts, since.get(owner, call.row.start_ts))
        taken = {command.process.pid for command in self.commands.values() if command.ended_ts is None}
        return [
            Child.read(process, owner, self._spec)
            for owner, ts in since.items()
            for process in table.living(self._started_by(owner) - taken)
            if table.started_ts(process) >= ts - START_SLACK_MS
        ]

    def _started_by(self, owner: psutil.Process) -> set[int]:
        pids, is_helper = self._processes.children(owner.pid), self._spec.is_helper
        if is_helper is None:
            return pids
        helpers = {each.pid for each in table.living(pids) if is_helper(table.arguments(each))}
        return (pids - helpers).union(*map(self._processes.children, helpers))

    def _tie(self, sessions: Sequence[SessionWatch], children: list[Child], now: int) -> Iterator[Event]:
        session_of = {call.row.id: session for session in sessions for call in session.work.calls}
        wanted = [
            Wanted(call, command, session.owners)
            for session in sessions
            for call in session.work.calls
            if call.row.id not in self.commands and (command := self._command_of(call))
        ]
        for each, child in ties(wanted, children, now, by_elimination=not self._spec.commands_only):
            call, session = each.call, session_of[each.call.row.id]
            self.commands[call.row.id] = Command(call, child, now)
            if len(session.owners) > 1:
                yield from session.settle_on(child.parent, now)
            yield from _end_wait(call, now)

    def _follow_scripts(self, session: SessionWatch, children: list[Child], now: int) -> Iterator[Event]:
        scripts, calls = self._spec.scripts, session.work.calls
        if scripts is None:
            return
        for child in children:
            if child.parent in session.owners and (script := script_of(child, calls, scripts, now)):
                yield from _end_wait(script, now)
                yield announcement(child, script, scripts)
        by_id = {call.row.id: call for call in calls}
        for call in calls:
            command, script = self.commands.get(call.row.id), by_id.get(call.row.parent_call_id or "")
            if not (call.row.parent_call_id and command and command.ended_ts is None):
                continue
            if call.task is None and (script is None or script.task):
                yield outliving(call, now)
            # The agent polls the script, so that is judged by its command.
            if script and script.task and self._is_unfollowed(script):
                self.commands[script.row.id] = Command(script, command.child, now)

    def _is_unfollowed(self, call: OpenCall) -> bool:
        return call.row.id not in self.commands or self.commands[call.row.id].ended_ts is not None

    def _judge_absence(
        self, session: SessionWatch, call: OpenCall, children: list[Child], now: int
    ) -> Iterator[Event]:
        row, command = call.row, self.commands.get(call.row.id)
        if not self._seems_absent(session, call, children):
            self._absent_since.pop(row.id, None)
            self._held_ts[row.id] = now
            return
        since_ts = self._absent_since.setdefault(row.id, now)
        if call.task:
            if now - since_ts >= UNTOLD_MS:
                ts = (command.ended_ts if command else None) or since_ts
                yield TaskEnded(
                    session=call.session, task=call.task, ts=ts, status="interrupted", certain=False
                )
        elif not (command or session.work.row.records_waiting) and self._may_ask(call):
            is_edit = row.family == "write"
            if now - since_ts >= (OPEN_EDIT_MS if is_edit else NO_PROCESS_MS):
                ts = max(row.start_ts, row.exec_ts or 0, self._held_ts.get(row.id, 0))
                ground: Ground = "inferred" if is_edit else "observed"
                nth = call.approval.nth + 1 if call.approval else 0
                yield Waited(session=call.session, key=call.key, ts=ts, ground=ground, nth=nth)

    def _may_ask(self, call: OpenCall) -> bool:
        """A script asks anew for each of its commands."""
        return call.approval is None or (call.approval.end_ts is not None and self._is_script(call))

    def _seems_absent(self, session: SessionWatch, call: OpenCall, children: list[Child]) -> bool:
        """Whether the call should be at work by now, and no process can be doing that work."""
        row, others = call.row, session.work.calls
        if command := self.commands.get(row.id):
            return command.ended_ts is not None and not self._is_script(call)
        if self._spec.commands_only:
            return False
        if call.task is None and any(_is_ahead(other, call) for other in others):
            return False
        if call.task is None and self._spec.runs_in_batches and self._has_begun_batch(call, others):
            return False
        if row.family == "write":
            return call.task is None and bool(call.input)  # the model may still be writing the input
        if text := self._command_of(call):
            return not any(map(Wanted(call, text, session.owners).may_be, children))
        scripts = self._spec.scripts
        if scripts and self._is_script(call) and call.task is None and scripts.only_runs_commands(call.input):
            is_running = any(child.call_id and child.parent in session.owners for child in children)
            return not is_running and all(other.row.parent_call_id != row.id for other in others)
        return False

    def _has_begun_batch(self, call: OpenCall, others: Sequence[OpenCall]) -> bool:
        """Whether another open call of its session has a process or a subagent, so that it may have ended."""
        siblings = (each.row for each in others if each.session == call.session and each.task is None)
        return any(row.id in self.commands or row.child_session_id for row in siblings)

    def _lacks_process(self, call: OpenCall) -> bool:
        return self._is_script(call) or (call.row.id not in self.commands and bool(self._command_of(call)))

    def _is_script(self, call: OpenCall) -> bool:
        return self._spec.scripts is not None and call.row.name == self._spec.scripts.tool

    def _command_of(self, call: OpenCall) -> str | None:
        """A shell call that only polls or ends other work has no command."""
        if call.row.family != "shell" or not isinstance(call.input, dict):
            return None
        names = spec_of(call.row.name, self._agent.tools).field_names("command")
        value = next(filter(None, map(call.input.get, names)), None)
        return command_line(value) if isinstance(value, list) else value if isinstance(value, str) else None


def _is_ahead(other: OpenCall, call: OpenCall) -> bool:
    is_sibling = (other.session, other.row.parent_call_id) == (call.session, call.row.parent_call_id)
    return is_sibling and other.row.status == "open" and other.row.index < call.row.index


def _end_wait(call: OpenCall, ts: int) -> Iterator[Event]:
    if (approval := call.approval) and approval.end_ts is None:
        yield Waited(
            session=call.session,
            key=call.key,
            ts=approval.ts,
            end_ts=max(ts, approval.ts),
            ground=approval.ground,
            nth=approval.nth,
        )
