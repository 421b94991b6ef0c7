"""Plays stories: each step is passed to an agent's transcript writer when it is due."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

from msgspec.structs import replace

from runfall.demo.evidence import MadeUpEvidence
from runfall.demo.script import (
    Call,
    Die,
    Fail,
    Finish,
    Outage,
    Prompt,
    Retry,
    Say,
    Step,
    Story,
    Subagent,
    Think,
    Together,
    Watch,
    action_time,
    model_time,
)
from runfall.demo.writers import WRITERS
from runfall.demo.writers.transcript import PairWriter, TranscriptWriter, new_id
from runfall.events import Event, Observed, Presence, Printed, ProcessSeen, RequestFailed, TurnEnded
from runfall.model import Process
from runfall.source import Agent, Source
from runfall.worker import Worker

# A generator that performs steps, and between them yields the number of seconds to wait.
Activity = Iterator[float]

_FIRST_PID = 2**22 + 100  # above any real one
_SECONDS_BEFORE_QUIT = 20
_LONGEST_CATCH_UP_MS = 600_000


class Player:
    """Runs scheduled stories. It reads no clock: the caller passes the time to `advance`."""

    def __init__(self, folder: Path, agents: Iterable[Agent], start: int) -> None:
        self.homes = {agent: folder / agent.name for agent in agents if agent.name in WRITERS}
        for home in self.homes.values():
            home.mkdir(parents=True)
        self._writers_by_role = {
            WRITERS[agent.name].role: (WRITERS[agent.name], home) for agent, home in self.homes.items()
        }
        self._evidence = MadeUpEvidence(folder)
        self._tmux_socket = folder / "tmux"  # nothing listens there, so a jump can never reach a real pane
        self._processes: dict[TranscriptWriter, Process] = {}
        self._start = self._now = self._clock = start
        self._due: list[tuple[int, int, Activity]] = []
        self._order = itertools.count()

    def open_sources(self) -> list[Source]:
        return [*(agent.open_home(home) for agent, home in self.homes.items()), self._evidence]

    def schedule(self, seconds: float, stories: Iterable[Story]) -> None:
        """Play `stories` one after another, starting `seconds` after the start (before, if negative)."""
        self._resume_at(self._start + round(seconds * 1000), self._series(stories))

    def advance(self, now: int) -> int | None:
        """Write every step that is due by `now`. Returns the time of the next step, if there is one."""
        self._clock = now
        while self._due and self._due[0][0] <= now:
            self._now, _, activity = heapq.heappop(self._due)
            if (seconds := next(activity, None)) is not None:
                self._resume_at(self._now + round(seconds * 1000), activity)
        return self._due[0][0] if self._due else None

    @contextmanager
    def playing(self, clock: Callable[[], int]) -> Iterator[None]:
        """Catch up with `clock`, then keep up with it on a thread."""

        def play() -> None:
            while (due := self.advance(clock())) and worker.sleep(max(0, due - clock()) / 1000):
                pass

        self.advance(clock())
        worker = Worker("demo", play)
        with worker:
            yield

    def _resume_at(self, ts: int, activity: Activity) -> None:
        heapq.heappush(self._due, (ts, next(self._order), activity))

    def _series(self, stories: Iterable[Story]) -> Activity:
        for story in stories:
            kind, home = self._writers_by_role.get(story.role) or self._writers_by_role["pair"]
            writer = kind(home, cwd=f"/home/dev/{story.project}", title=story.title, branch=story.branch)
            if story.window:
                self._start_process(writer, story.window)
            yield from self._steps(writer, story.steps)
            yield _SECONDS_BEFORE_QUIT
            if isinstance(writer, PairWriter) and not story.window:
                writer.leave(at=self._now)
            # After the machine has slept, skip ahead instead of writing every story that was missed.
            yield max(0, self._clock - self._now - _LONGEST_CATCH_UP_MS) / 1000

    def _steps(self, writer: TranscriptWriter, steps: Sequence[Step]) -> Activity:
        for step in steps:
            yield model_time(step)
            match step:
                case Prompt(text):
                    writer.prompt(_unindent(text), at=self._now)
                case Think(text):
                    writer.think(_unindent(text), at=self._now)
                case Say(text):
                    writer.say(_unindent(text), at=self._now)
                case Finish(text):
                    writer.finish(_unindent(text), at=self._now)
                case Call() | Subagent():
                    self._launch(writer, [step])
                case Together(calls):
                    self._launch(writer, calls)
                case Retry() | Fail() | Die() | Outage():
                    self._resume_at(self._now, self._mishap(writer, step))
            yield action_time(step)

    def _launch(self, writer: TranscriptWriter, calls: Sequence[Call | Subagent]) -> None:
        for call in calls:
            activity = self._call(writer, call) if isinstance(call, Call) else self._subagent(writer, call)
            self._resume_at(self._now, activity)

    def _subagent(self, writer: TranscriptWriter, subagent: Subagent) -> Activity:
        child = _pair(writer).delegate(subagent.title, _unindent(subagent.prompt), at=self._now)
        yield from self._steps(child, subagent.steps)

    def _call(self, writer: TranscriptWriter, step: Call) -> Activity:
        if step.approval:
            call = _pair(writer).ask(step.tool, at=self._now)
            yield step.approval
            if step.ending == "denied":
                _pair(writer).deny(call, at=self._now)
                return
            _pair(writer).approve(call, at=self._now)
        else:
            call = writer.call(step.tool, at=self._now)

        if step.watch:
            self._resume_at(self._now, self._watch(writer, writer.key_of(call), step.watch, step.seconds))
        if step.ending == "background":
            yield action_time(step)
            _pair(writer).background(call, at=self._now)
        yield step.seconds
        match step.ending:
            case "background":
                _pair(writer).background_ended(call, at=self._now)
            case "interrupted":
                _pair(writer).interrupt(at=self._now)
            case _:
                writer.result(call, _unindent(step.output), exit_code=step.exit_code, at=self._now)

    def _watch(self, writer: TranscriptWriter, call: str, watch: Watch, seconds: float) -> Activity:
        session, quiet_since = writer.native_id, self._now if watch.is_blocked else None
        seen = Observed(
            session=session, key=call, activity=watch.activity, detail=watch.detail, quiet_since=quiet_since
        )
        self._send(writer, seen)
        for count in range(1, len(watch.lines) + 1):
            self._send(
                writer, Printed(session=session, key=call, ts=self._now, text="\n".join(watch.lines[:count]))
            )
            yield 0.5 if watch.is_blocked else seconds / len(watch.lines)

    def _mishap(self, writer: TranscriptWriter, step: Retry | Fail | Die | Outage) -> Activity:
        session = writer.native_id
        match step:
            case Retry(cause, attempts, seconds):
                for attempt in range(1, attempts + 1):
                    failed = RequestFailed(
                        session=session, key=new_id(), ts=self._now, attempt=attempt, cause=cause
                    )
                    self._send(writer, failed)
                    yield seconds / attempts
            case Fail(error):
                self._send(
                    writer,
                    TurnEnded(session=session, key=new_id(), ts=self._now, status="error", error=error),
                )
            case Die(tool, seconds):
                writer.call(tool, at=self._now)
                yield seconds
                self._send(writer, Presence(session=session, ts=self._now, state="gone", watched=True))
                self._show_process(writer, replace(self._processes[writer], alive=False))
            case Outage(reason, seconds):
                self._send(
                    writer, Presence(session=session, ts=self._now, state="unreachable", waiting_for=reason)
                )
                yield seconds
                self._send(writer, Presence(session=session, ts=self._now, state="unknown"))

    def _start_process(self, writer: TranscriptWriter, window: int) -> None:
        process = Process(
            pid=_FIRST_PID + window,
            alive=True,
            tty=f"/dev/pts/{window}",
            tmux_pane=f"%{window}",
            tmux_socket=str(self._tmux_socket),
            tmux_window=f"desk:{window}",
        )
        self._show_process(writer, process)

    def _show_process(self, writer: TranscriptWriter, process: Process) -> None:
        self._processes[writer] = process
        self._send(writer, ProcessSeen(session=writer.native_id, ts=self._now, process=process))

    def _send(self, writer: TranscriptWriter, event: Event) -> None:
        agent = next(agent for agent, home in self.homes.items() if home == writer.home)
        self._evidence.send(agent.name, event)


def _pair(writer: TranscriptWriter) -> PairWriter:
    if not isinstance(writer, PairWriter):
        raise TypeError(f'This step cannot be recorded in the role "{writer.role}". Give its story "pair".')
    return writer


def _unindent(text: str) -> str:
    return dedent(text).strip("\n")
