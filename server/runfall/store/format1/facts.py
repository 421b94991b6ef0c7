"""The `facts` columns of format 1, as MessagePack. The names and the order of these fields are frozen."""

from msgspec import Struct, field

from runfall.events import CallOutcome, Outcome, Speaker
from runfall.model import Family
from runfall.timeline.items import Fingerprint, ProcessState, Tokens
from runfall.timeline.session import Ending

READER_VERSION = 1  # the only reader that wrote format 1
FOR_GOOD = 2**62  # the `until_ts` of a session that is forgotten for good
UNKNOWN_BODY = Fingerprint(0, 0)


class Mark(Struct, array_like=True):
    """Anything in a run that is not a call."""

    place: int
    ts: int
    version: int


class Text(Mark, tag=1):
    role: Speaker
    body: Fingerprint


class End(Mark, tag=2):
    status: Outcome
    certain: bool


class Spend(Mark, tag=3):
    tokens: Tokens


class Pause(Mark, tag=4):
    end_ts: int | None = None


class Turn(Struct, array_like=True):
    id: str
    run_id: str
    place: int
    ts: int
    prompted: bool
    task: str | None = None
    ordinal: int | None = None


class RunFacts(Struct):
    prompt: str = ""
    prompt_mark: str | None = None
    undone: bool = False
    marks: dict[str, Text | End | Spend | Pause] = {}  # by suffix
    copied: list[str] = []  # the suffixes of the marks and calls that were left to another session


class CallPart(Struct, array_like=True):
    version: int
    ts: int
    timing: int
    place: int
    placed: bool


class Ask(CallPart):
    name: str
    family: Family
    mcp_server: str | None
    summary: str
    signature: str
    body: Fingerprint
    exec_ts: int | None
    reply_place: int | None
    parent_suffix: str | None
    asks_person: bool


class Answer(CallPart):
    status: CallOutcome
    body: Fingerprint | None
    exit_code: int | None
    name: str | None
    waited: bool
    task: str | None


class CallFacts(Struct, array_like=True):
    native_id: str
    ask: Ask | None = None
    answer: Answer | None = None
    abandoned: bool = False

    def __post_init__(self) -> None:
        if not (self.ask or self.answer):
            raise ValueError("a call has a start or a result")


class Spawn(Struct, array_like=True):
    named: str | None = None
    token: str | None = None
    matched: str | None = None


class Process(Struct, array_like=True, frozen=True):
    ts: int = 0
    state: ProcessState = "unknown"
    waiting_for: str | None = None


class SessionFacts(Struct):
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
    life_ts: int = 0
    spoke_place: int = 0
    process: Process = field(default_factory=Process)
    gone_ts: int = 0
    rewinds: list[tuple[int, int]] = []  # ordinal, time

    task_ends: dict[str, Ending] = {}
    spawns: dict[str, Spawn] = {}  # by call id
    launchers: dict[str, int] = {}
    named_parent: str | None = None
    token: str | None = None

    copied_from: list[str] = []
    kin: dict[str, bool] = {}  # the sessions that share history with it, and whether it yields to each
