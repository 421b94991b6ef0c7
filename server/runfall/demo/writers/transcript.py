"""The interface of the transcript writers, and the tools that they can record.

A step's time is `at` (epoch milliseconds), which defaults to now. A writer buffers only what its agent would.
"""

import json
import uuid
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from msgspec import Struct

from runfall.clock import wall_clock

Json = dict[str, Any]

# An agent's part in the demo: coding with a person, coding unattended, or answering questions in a chat.
Role = Literal["pair", "worker", "assistant"]


class Shell(Struct, frozen=True):
    command: str


class Read(Struct, frozen=True):
    path: str


class Edit(Struct, frozen=True):
    path: str
    old: str
    new: str


class Write(Struct, frozen=True):
    path: str
    content: str


class Search(Struct, frozen=True):
    pattern: str


class Fetch(Struct, frozen=True):
    url: str


class Mcp(Struct, frozen=True):
    server: str
    tool: str
    arguments: Json


class Native(Struct, frozen=True):
    """Any other tool, by the agent's own name for it."""

    name: str
    input: Json


Tool = Shell | Read | Edit | Write | Search | Fetch | Mcp | Native


class Tokens(Struct, frozen=True):
    fresh: int
    cached: int
    output: int


class TranscriptWriter(ABC):
    """Writes one session under an agent's `home`."""

    role: ClassVar[Role]

    def __init__(
        self, home: Path, *, cwd: str = "/home/dev/shop", title: str | None = None, branch: str = "main"
    ) -> None:
        self.home = home
        self.cwd = cwd
        self.title = title
        self.branch = branch
        self.native_id = str(uuid.uuid4())
        self._open_calls: dict[str, tuple[Tool, int]] = {}  # each call's tool and start time
        self._last_ts = 0
        self._cached_tokens = 14_000
        self._fresh_bytes = 0

    @property
    @abstractmethod
    def path(self) -> Path:
        """The transcript's path. It is valid only after the first step."""

    @abstractmethod
    def prompt(self, text: str, *, at: int | None = None) -> None: ...

    @abstractmethod
    def think(self, text: str, *, at: int | None = None) -> None: ...

    @abstractmethod
    def say(self, text: str, *, at: int | None = None) -> None:
        """Reply, and go on working."""

    @abstractmethod
    def call(self, tool: Tool, *, at: int | None = None) -> str:
        """Open a call and return its native id."""

    @abstractmethod
    def result(self, call: str, text: str, *, exit_code: int = 0, at: int | None = None) -> None:
        """Close a call. For any tool, an `exit_code` other than 0 makes it fail."""

    @abstractmethod
    def finish(self, text: str, *, at: int | None = None) -> None:
        """Reply, and end the turn."""

    def key_of(self, call: str) -> str:
        """The key that the agent's decoder gives a call of this turn."""
        return call

    def _timestamp(self, at: int | None) -> int:
        self._last_ts = max(wall_clock(), self._last_ts + 1) if at is None else at
        return self._last_ts

    def _append(self, record: Json, path: Path | None = None) -> None:
        line = json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
        self._fresh_bytes += len(line)
        path = path or self.path
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(line)

    def _next_usage(self, reply: object) -> Tokens:
        """Plausible usage for one request. Text added since the last one is fresh; the rest is cached."""
        tokens = Tokens(self._fresh_bytes // 4, self._cached_tokens, 40 + len(str(reply)) // 3)
        self._cached_tokens += tokens.fresh
        self._fresh_bytes = 0
        return tokens

    def _in_project(self, path: str) -> str:
        return path if path.startswith("/") else f"{self.cwd}/{path}"


class PairWriter(TranscriptWriter):
    """A writer for an agent that also records approvals, interruptions, background work and subagents."""

    role = "pair"

    @abstractmethod
    def ask(self, tool: Tool, *, at: int | None = None) -> str:
        """Open a call that waits for the person to `approve` or `deny` it."""

    @abstractmethod
    def approve(self, call: str, *, at: int | None = None) -> None: ...

    @abstractmethod
    def deny(self, call: str, *, at: int | None = None) -> None:
        """Refuse a call, which ends the turn."""

    @abstractmethod
    def interrupt(self, *, at: int | None = None) -> None:
        """Stop the turn and its open calls."""

    @abstractmethod
    def background(self, call: str, *, at: int | None = None) -> None:
        """Give a call its result at once. Its work goes on until `background_ended`."""

    @abstractmethod
    def background_ended(self, call: str, *, at: int | None = None) -> None: ...

    @abstractmethod
    def delegate(self, title: str, prompt: str, *, at: int | None = None) -> Self:
        """Open a call that starts a subagent, and return the subagent. Its `finish` closes the call."""

    @abstractmethod
    def leave(self, *, at: int | None = None) -> None:
        """Quit the agent."""


def iso_time(ts: int) -> str:
    return f"{datetime.fromtimestamp(ts // 1000, UTC):%Y-%m-%dT%H:%M:%S}.{ts % 1000:03}Z"


def new_id(prefix: str = "", digits: int = 24) -> str:
    return prefix + uuid.uuid4().hex[-digits:]
