"""What the timeline remembers beside the public rows. Events merge into facts; rows are derived from them.

Facts are stored, so a field may be added (last, with a default) but never removed or changed.
"""

from typing import Literal

from msgspec import Struct, field

from runfall.events import Outcome
from runfall.model import CallStatus, Family, Role

NANODOLLARS = 10**9  # costs are summed as integers, so that the order of adding does not show


class Fingerprint(Struct, array_like=True, frozen=True, gc=False):
    """Enough of a body to tell whether another one is fuller, or the same."""

    size: int
    checksum: int


class Tokens(Struct, array_like=True, frozen=True, order=True, gc=False):
    output: int = 0
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    nanodollars: int = 0
    priced: int = 0  # how many requests had a cost

    def plus(self, other: "Tokens", times: int = 1) -> "Tokens":
        return Tokens(
            self.output + times * other.output,
            self.input + times * other.input,
            self.cache_read + times * other.cache_read,
            self.cache_write + times * other.cache_write,
            self.nanodollars + times * other.nanodollars,
            self.priced + times * other.priced,
        )


class BaseMark(Struct, array_like=True, gc=False):
    """Anything in a run that is not a call."""

    place: int
    ts: int
    version: int  # of the reader that saw it: a newer one overrules


class Text(BaseMark, tag=1):
    role: Role
    body: Fingerprint


class End(BaseMark, tag=2):
    status: Outcome
    certain: bool


class Spend(BaseMark, tag=3):
    tokens: Tokens


class Pause(BaseMark, tag=4):
    """The agent's process said that it waits for the person."""

    end_ts: int | None = None


Mark = Text | End | Spend | Pause


class Turn(Struct, array_like=True, gc=False):
    """Where the agent began to work. A turn starts the run of its own id, or continues an earlier one."""

    id: str
    run_id: str
    place: int
    ts: int
    prompted: bool
    task: str | None = None
    ordinal: int | None = None


class RunFacts(Struct, omit_defaults=True):
    prompt: str = ""
    prompt_ts: int = 0
    prompt_mark: str | None = None
    undone: bool = False
    marks: dict[str, Mark] = {}  # by id suffix
    copied: list[str] = []  # suffixes of marks and calls that another session owns


class Ask(Struct, array_like=True, gc=False):
    """The start of a call."""

    version: int
    ts: int
    timing: int
    place: int
    placed: bool  # the decoder gave the place
    name: str
    family: Family
    mcp_server: str | None
    summary: str
    signature: str  # equal for the same tool and input
    body: Fingerprint
    exec_ts: int | None
    reply_place: int | None
    parent_id: str | None  # as a suffix
    asks_person: bool


class Answer(Struct, array_like=True, gc=False):
    """The result of a call."""

    version: int
    ts: int
    timing: int
    place: int
    placed: bool
    status: CallStatus
    body: Fingerprint | None
    exit_code: int | None
    name: str | None
    waited: bool
    task: str | None


class CallFacts(Struct, array_like=True, gc=False):
    native_id: str
    ask: Ask | None = None
    answer: Answer | None = None
    abandoned: bool = False

    @property
    def first(self) -> Ask | Answer:
        """A result with no call stands in for it."""
        first = self.ask or self.answer
        assert first is not None
        return first


class Ending(Struct, array_like=True, frozen=True):
    ts: int
    status: Outcome


class Launch(Struct, array_like=True, frozen=True):
    """The call that began some background work."""

    call_id: str
    place: int
    subagent: bool


class Spawn(Struct, array_like=True):
    named: str | None = None  # the child that the records name
    token: str | None = None
    matched: str | None = None  # the child that the token points to

    @property
    def child(self) -> str | None:
        return self.named or self.matched


class Process(Struct, array_like=True, frozen=True):
    ts: int = 0
    state: Literal["busy", "waiting", "idle", "gone", "unknown"] = "unknown"
    waiting_for: str | None = None


class SessionFacts(Struct, omit_defaults=True):
    agent: str
    native_id: str
    key: str | None = None
    title: str | None = None
    cwd: str | None = None
    git_branch: str | None = None
    model: str | None = None
    cost_usd: float | None = None
    tokens: Tokens = field(default_factory=Tokens)
    shown: bool = False

    created_ts: int | None = None
    last_ts: int = 0
    life_ts: int = 0  # the last sign of life, a subagent's too
    spoke_place: int = 0  # the model's last word or call
    open_runs: list[str] = []
    process: Process = field(default_factory=Process)
    gone_ts: int = 0  # all that began before has ended
    waited_until: int = 0
    rewinds: list[tuple[int, int]] = []  # ordinal, ts

    launches: dict[str, Launch] = {}  # by task
    task_ends: dict[str, Ending] = {}
    spawns: dict[str, Spawn] = {}  # by call id
    launchers: dict[str, int] = {}  # the place of each call that started this session, by id
    named_parent: str | None = None
    token: str | None = None

    copied_from: list[str] = []
    kin: dict[str, bool] = {}  # sessions with history in common, and whether this one yields it to them
