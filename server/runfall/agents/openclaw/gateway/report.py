"""A gateway's status. Its thread writes here, and any thread may read."""

from collections.abc import Callable
from pathlib import Path

from runfall.agents.openclaw.gateway.address import Address
from runfall.agents.openclaw.gateway.connection import Hello
from runfall.agents.openclaw.gateway.failures import GatewayError, StartingError
from runfall.source import Problem, SourceState, SourceStatus
from runfall.tail import skips
from runfall.text import printable_line

_SHOWN_PROBLEMS = 20
_QUOTED_CHARS = 500


class Report:
    """All that a gateway or a library said passes through `safe`, since it may quote a token."""

    def __init__(self, address: Address) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self.skipped: skips.Skips = {}  # rows of history
        self._address = address
        self._state: tuple[SourceState, str, str | None] = ("connecting", "Connecting.", None)
        self._formats: list[str] = []
        self._polled = False
        self._problems: dict[str, Problem] = {}

    def safe(self, text: str) -> str:
        return printable_line(self._address.censor(text)[:_QUOTED_CHARS])

    def connected(self, hello: Hello, *, polled: bool) -> None:
        release = f"OpenClaw {hello.version}" if hello.version not in (None, "dev") else "OpenClaw"
        how = (
            " It sends no tool events, so its history is polled and times are approximate." if polled else ""
        )
        self._polled = polled
        self._formats = [f"gateway protocol {hello.protocol}"]
        self._state = ("ok", self.safe(f"Connected to {release}.{how}"), None)
        self.on_change()

    def disconnected(self, failure: GatewayError, *, for_now: bool) -> None:
        """`for_now` is for a connection that was just lost, and has not been tried again."""
        state: SourceState = "connecting" if for_now or isinstance(failure, StartingError) else "error"
        self._state = (state, self.safe(failure.cause), self.safe(failure.fix))
        self.on_change()

    def gave_up(self, failure: GatewayError) -> None:
        self._state = ("error", self.safe(failure.cause), self.safe(failure.fix))

    def failed(self, what: str, failure: GatewayError) -> None:
        before = self._problems.pop(what, None)
        self._problems[what] = Problem(
            where=self.safe(what),
            cause=self.safe(failure.cause),
            fix=self.safe(failure.fix),
            count=before.count + 1 if before else 1,
        )
        if len(self._problems) > _SHOWN_PROBLEMS:
            del self._problems[next(iter(self._problems))]
        self.on_change()

    def mended(self, what: str) -> None:
        if self._problems.pop(what, None):
            self.on_change()

    def status(self, name: str, agent: str) -> SourceStatus:
        state, detail, fix = self._state
        problems = [
            *self._problems.copy().values(),
            *skips.problems(Path("chat.history"), self.skipped.copy()),
        ]
        return SourceStatus(
            name=name,
            agent=agent,
            location=self._address.shown,
            state="warning" if problems and state == "ok" else state,
            detail=detail,
            fix=fix,
            formats=self._formats,
            skipped=sum(problem.count for problem in problems),
            problems=problems,
            tells_liveness=state == "ok" and not self._polled,
        )
