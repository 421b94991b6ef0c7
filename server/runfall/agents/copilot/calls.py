"""Follows calls from the request to the result, through approvals and background shells."""

import re
from collections.abc import Iterator

from msgspec import field

from runfall.agents.fields import Json, as_dict, as_integer, as_text, member
from runfall.agents.kit import CallTracker, Emitter, TrackedCall, remember
from runfall.events import CallBegan, CallEnded, CallOutcome, Event, Outcome, TaskEnded, Waited

_EDGE = 600  # Copilot's own words are within this many characters of the end of a result
_STILL_RUNNING = re.compile(
    r"<command (?:started in [a-z ]*background )?with shellId: ([^\s>]+)[^<>]*>\s*\Z",
)
_EXITED = re.compile(r"<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,9})>\s*\Z")
_REMEMBERED_SHELLS = 64


class Call(TrackedCall, kw_only=True):
    shell: str = ""  # the background shell that it reads or stops
    task: str | None = None  # the background subagent that it started
    approvals: int = 0  # how many were answered: it may ask about a command, and then about its paths
    refused: bool = False


def result_text(data: Json) -> str:
    return as_text(member(data.get("result"), "content")) or as_text(member(data.get("error"), "message"))


def _patch(call: Call, data: Json) -> str | None:
    """Only `create` and `edit` count: a read is recorded as a diff too, and `apply_patch` has its input."""
    if call.name not in ("create", "edit"):
        return None
    shown = as_text(member(data.get("result"), "detailedContent"))
    return shown.strip("\n") if "\n@@ " in shown else None


class CallDecoder(Emitter):
    calls: CallTracker[Call] = field(default_factory=CallTracker)
    # The key of the call that started each background shell; ids are reused.
    shells: dict[str, str] = field(default_factory=dict)
    # By each open request's id, its call's id and its time.
    approvals: dict[str, tuple[str, int]] = field(default_factory=dict)

    def requested(
        self, request: Json, reply: str, ts: int, reply_place: int | None = None
    ) -> Iterator[Event]:
        """Decodes an item of `toolRequests`, or the start of a call that no reply asked for."""
        name = as_text(request.get("name") or request.get("toolName")) or "unknown"
        arguments = request.get("arguments")
        call = self.calls.begin(Call(id=as_text(request.get("toolCallId")), name=name, reply=reply))
        if name.startswith(("read_", "stop_")):
            call.shell = as_text(member(arguments, "shellId"))
        yield CallBegan(
            **self.at(call.key, ts),
            name=name,
            input=arguments,
            native_id=call.id,
            reply_place=reply_place,
            mcp_server=as_text(request.get("mcpServerName")) or None,
            asks_person=name in ("ask_user", "exit_plan_mode"),
            polls=self.shells.get(call.shell) if name.startswith("read_") else None,
        )
        # A subagent's request for approval can be written before the call that it is about.
        for call_id, asked_ts in self.approvals.values():
            if call_id == call.id:
                yield Waited(session=self.session, key=call.key, ts=asked_ts)

    def started(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        """Announces a call that no reply asked for. It is written before approval, so gives no `exec_ts`."""
        if not self.calls.with_id(as_text(data.get("toolCallId"))):
            yield from self.requested(data, key, ts)

    def asked(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        call_id = as_text(member(data.get("permissionRequest"), "toolCallId"))
        if call_id and not data.get("resolvedByHook"):
            self.approvals[as_text(data.get("requestId"))] = (call_id, ts)
            if (call := self.calls.match(call_id)) and call.is_open:
                yield Waited(session=self.session, key=call.key, ts=ts, nth=call.approvals)

    def answered(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        call_id, asked_ts = self.approvals.pop(as_text(data.get("requestId")), ("", 0))
        if call := self.calls.match(call_id):
            call.refused = as_text(member(data.get("result"), "kind")).startswith(("denied", "cancelled"))
            yield Waited(session=self.session, key=call.key, ts=asked_ts, end_ts=ts, nth=call.approvals)
            call.approvals += 1

    def ended(self, data: Json, ts: int) -> Iterator[Event]:
        call_id, error = as_text(data.get("toolCallId")), as_dict(data.get("error"))
        call = self.calls.match(call_id) or Call(id=call_id, key=call_id, reply="")
        call.answered_ts = ts
        text = result_text(data)
        exited, running = _EXITED.search(text[-_EDGE:]), _STILL_RUNNING.search(text[-_EDGE:])
        exit_code = as_integer(member(data.get("shellExecution"), "exitCode"))
        if call.shell:
            if exited or (call.name.startswith("stop_") and data.get("success")):
                yield from self.shell_ended(call.shell, ts, exited and exited[1], stopped=not exited)
            exit_code = None  # it is the shell's, and reading it did not fail
        elif running:
            call.task = call.key
            remember(self.shells, running[1], call.key, _REMEMBERED_SHELLS)
        status: CallOutcome = "ok" if data.get("success") and not exit_code else "error"
        if call.refused or error.get("code") in ("denied", "rejected"):
            status = "denied"
        yield CallEnded(
            **self.at(call.key, ts),
            status=status,
            result=text or None,
            exit_code=exit_code,
            native_id=call.id,
            task=call.task,
            patch=_patch(call, data),
        )

    def shell_ended(self, shell: str, ts: int, code: object, *, stopped: bool = False) -> Iterator[Event]:
        if task := self.shells.pop(shell, None):
            exit_code = as_integer(code)
            status: Outcome = "interrupted" if stopped else "error" if exit_code else "ok"
            yield TaskEnded(session=self.session, task=task, ts=ts, status=status, exit_code=exit_code)

    def aborted(self, ts: int) -> Iterator[Event]:
        """Ends the open calls, as Copilot writes no result for them."""
        self.approvals.clear()
        for call in self.calls.open_calls():
            call.answered_ts = ts
            yield CallEnded(**self.at(call.key, ts), status="denied" if call.refused else "interrupted")
