"""What the ingester asks of anything that it reads: a folder, a database, a gateway, a broker."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from msgspec import Struct

from runfall.events import Event, UnknownKind
from runfall.model import Call, Session
from runfall.prepared import Prepare
from runfall.processes import ProcessSpec
from runfall.toolspec import ToolSpec

# Raise this to have every agent's data read again. For one agent, raise its `Agent.version`.
READER_VERSION = 2

LIVE = 2**62  # what `Source.pending` says of data that has just been written; it outranks all history

PROBE = "probe"  # the name of the source that looks at processes; it is listed only if it has a problem

SourceState = Literal["ok", "indexing", "connecting", "missing", "warning", "error"]

# Writes rows with the store's `Writer`, in a transaction. Returns the calls that ended, with their agents.
WriteRows = Callable[[Any], Sequence[tuple[str, Call]]]


class Problem(Struct, kw_only=True):
    """Something that was skipped or cannot be read."""

    where: str
    cause: str
    fix: str
    count: int = 1


class UnknownCount(Struct, kw_only=True, frozen=True):
    """How often a release of an agent wrote a record, block or wrapper that runfall does not know."""

    release: str  # empty if the data does not say
    kind: UnknownKind
    name: str
    count: int


class SourceStatus(Struct, kw_only=True):
    """How a source is doing, in words for the person who runs it. It never holds a secret."""

    name: str
    agent: str | None = None
    location: str
    state: SourceState
    detail: str = ""
    fix: str | None = None
    formats: list[str] = []
    skipped: int = 0
    problems: list[Problem] = []
    bytes_read: int = 0
    bytes_total: int = 0
    tells_liveness: bool = False  # it says whether its agent runs, even if the agent's records do not
    unread_sessions: int = 0  # listed sessions whose history it has yet to fetch
    unknown: list[UnknownCount] = []  # the most frequent first; they do not affect `state`
    named: bool = False  # the command line names it, so it is a mistake if it is `missing`

    @property
    def needs_attention(self) -> bool:
        return self.state in ("connecting", "warning", "error") or (self.state == "missing" and self.named)

    @property
    def cause_and_fix(self) -> tuple[str, str]:
        if self.fix is None and self.problems:  # the detail then says only what goes well
            return self.problems[0].cause, self.problems[0].fix
        return self.detail, self.fix or ""


@dataclass(slots=True, kw_only=True)
class Batch:
    """One short slice of a source. Its rows and its checkpoints commit together or not at all."""

    agent: str = ""  # whose `events` these are
    events: Sequence[Event] = ()
    write: WriteRows | None = None  # for a source that has finished rows, not events
    checkpoints: Mapping[str, bytes | None] = field(default_factory=dict)  # None drops one
    stream: str = ""  # the file or session that was read
    caught_up: bool = True  # false while `stream` has more, so what looks open may have ended
    reread: bool = False  # an older reader version has read it, so its rows are not live
    committed: Callable[[], None] | None = None  # called once the batch is stored
    abridged: bool = False  # its feed leaves things out, so an older reader's calls and texts are kept


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    """What a source is given to start with."""

    checkpoints: Mapping[str, bytes]  # its own, as last committed
    reread: bool  # another reader version has read it, whose checkpoints are withheld
    wake: Callable[[], None]  # asks for a `poll` soon; any thread may call it
    follow: bool  # false for a single pass, which needs no watching
    outdated: Collection[str] = ()  # the keys of the checkpoints that are withheld
    recall: Callable[[str], bytes | None] | None = None  # gives one of its checkpoints, as last committed
    # Gives, for an agent's name, the part of the fold that another process can do for `PreparedEvents`.
    preparer: Callable[[str], Prepare | None] = lambda _: None


class Source(Protocol):
    """All methods are called from the ingester's one thread, and none may block for long."""

    @property
    def name(self) -> str:
        """Unique, and the same after a restart: its checkpoints are kept under it."""

    def start(self, context: Context) -> None: ...

    def poll(self, now: int) -> int:
        """Checks for changes, cheaply if no check is due. Returns the time of the next poll."""

    def pending(self) -> int | None:
        """`LIVE` if a stream has just grown, else when its newest unread data was written, else `None`.

        The source with the highest answer is read next. History must give its own time, not the clock's.
        """

    def read(self) -> Batch:
        """Reads the next slice of the pending data: about 20 ms of work at most."""

    def indexing(self) -> bool:
        """Whether some of what was there at the start is still unread."""

    def status(self) -> SourceStatus: ...

    def close(self) -> None: ...


@runtime_checkable
class Erasable(Protocol):
    """A source that can drop what it holds of removed sessions. Any other source is restarted instead.

    A checkpoint is erased when a session is removed that its stream has spoken of. That is known from the
    batches that name a `stream`: their events belong to their checkpoints, or to the key `stream` if they
    carry none.
    """

    def erase(self, checkpoints: Mapping[str, bytes | None]) -> None:
        """Replaces these checkpoints in memory. `None` means that the stream must be read from its start."""


class HistoryError(Exception):
    """A session's history could not be fetched. The message names the cause and the fix."""


@runtime_checkable
class HistorySource(Protocol):
    """A source that fetches a session's past on request. Any thread may call it."""

    @property
    def server_name(self) -> str: ...

    def fetch_history(self, key: str, native_id: str | None, stored: bool = False) -> Future[str | None]:
        """Fill what is missing of the session `key`, if it is this server's.

        With a `native_id`, only if the key still names that session. `stored` says that the store has runs
        of it, so a server that is down need not fail the request. The future is done once the rows
        are committed, at once if nothing is missing. It gives the native id that the key names on this
        server, if any, or fails with `HistoryError`.
        """


@dataclass(frozen=True, slots=True)
class Option:
    """A command-line option of an agent's own. It takes text, and may be given several times."""

    flag: str
    metavar: str
    help: str
    variables: Sequence[str] = ()  # read if the option's `RUNFALL_*` variable is not set


class OptionError(ValueError):
    """An option was given a bad value. The message says how to write it, and quotes no secret."""

    def __init__(self, option: Option, message: str) -> None:
        super().__init__(message)
        self.option = option


@dataclass(frozen=True, slots=True, kw_only=True)
class Agent:
    """What an entry point in the group `runfall.agents` names."""

    name: str  # also its command-line option, and its `agent` in every row
    label: str
    default_homes: Callable[[Mapping[str, str], Path], Sequence[Path]]  # from the environment and HOME
    open_home: Callable[[Path], Source]
    tools: Mapping[str, ToolSpec] = field(default_factory=dict, hash=False)  # by their exact names
    options: Sequence[Option] = field(default=(), hash=False)
    # Opens the sources that `options` name, given their values by flag and runfall's data folder.
    open_options: Callable[[Mapping[str, Sequence[str]], Path], Sequence[Source]] = lambda *_: ()
    records_waiting: bool = False  # a wait for approval can be told from a running call
    records_liveness: bool = False  # a dead process can be told from a slow one
    subagents_inline: bool = False  # people think of its subagents as steps of the parent, not as sessions
    reuses_sessions: bool = False  # a new conversation can go on under an old session's id
    # The program and arguments that take a session up again in its folder, or none. runfall quotes them.
    resume: Callable[[Session], Sequence[str]] = lambda _: ()
    # Whether the session with this key must never be stored. One that a store holds is removed and erased.
    is_private: Callable[[str], bool] | None = None
    version: int = 0  # raise it when the decoder reads the same bytes better
    processes: ProcessSpec | None = None  # how the probe finds its processes; without it, it is not probed

    @property
    def reader_version(self) -> int:
        """When this rises, what the agent still has on disk is read again and replaces the older reading."""
        return READER_VERSION + self.version
