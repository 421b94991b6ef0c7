"""Follows work that goes on after its call has returned.

A slow command or script yields with a handle, and the model polls that until the work ends. In code mode the
command is started by one script and polled by others, and each of those can itself yield.
"""

from collections.abc import Iterator

from msgspec import Struct, field

from runfall.agents.codex.results import Output
from runfall.events import CallOutcome, Event, Outcome, Printed, TaskEnded

_KEPT_WORK = 64  # a legacy rollout records a process's end only if it is polled
_KEPT_EXITS = 8
_KEPT_CHARS = 4096  # of earlier output, which is saved with every checkpoint


class Work(Struct, kw_only=True, omit_defaults=True):
    key: str  # of the call that started it, and also the name of its task
    call_id: str
    command: str
    process: str | None = None  # the handle of its process
    cell: str | None = None  # the handle of a script that runs it, or that polls its process
    printed: str = ""


class Background(Struct, kw_only=True, omit_defaults=True):
    running: list[Work] = field(default_factory=list)
    exited: list[str] = []  # the handles of the last processes of scripts whose end was read

    def find(self, handle: str | None) -> Work | None:
        found = (work for work in reversed(self.running) if handle in (work.process, work.cell))
        return next(found, None) if handle else None

    def begin(self, work: Work) -> Work:
        self.running = [*self.running, work][-_KEPT_WORK:]
        return work

    def goes_on(self, output: Output) -> bool:
        """Whether the call with this output leaves work of its own running."""
        return bool(output.handle or self._new_process(output))

    def update(self, session: str, work: Work, output: Output, ts: int) -> Iterator[Event]:
        """Takes what the call that started `work`, or a poll of it, has returned."""
        if not output.has_header:
            return
        work.cell = output.handle if output.is_script else None
        if not (work.process or work.cell):
            work.process = output.handle or self._new_process(output)
        if output.is_script and work.process and not work.cell:
            # A script's own end says nothing of the process that it leaves behind.
            output = output.passed_on or Output(output.text, handle=work.process)
        if output.handle is None:
            yield self.end(session, work, ts, output.status, output.exit_code)
        elif output.text.strip():
            text = work.printed + output.text
            work.printed = text[-_KEPT_CHARS:]
            yield Printed(session=session, key=work.key, ts=ts, text=text)

    def note_exit(self, handle: str) -> Work | None:
        """Notes that the process of a script's command has ended. Returns its work, if it has any."""
        self.exited = [*self.exited, handle][-_KEPT_EXITS:]
        return self.find(handle)

    def end(self, session: str, work: Work, ts: int, status: CallOutcome, exit_code: int | None) -> TaskEnded:
        self.running.remove(work)
        outcome: Outcome = "error" if status == "denied" else status
        exit_code = None if status == "interrupted" else exit_code
        return TaskEnded(session=session, task=work.key, ts=ts, status=outcome, exit_code=exit_code)

    def _new_process(self, output: Output) -> str | None:
        """The process that a script says it has started. Its end may have been written first."""
        handle = output.passed_on_handle
        return None if handle in self.exited or self.find(handle) else handle
