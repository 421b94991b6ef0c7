"""One step of the fold: what it has changed so far, and what each later phase must look at."""

from collections import defaultdict

from msgspec import Struct, field

from runfall.model import Message
from runfall.timeline.bodies import Body
from runfall.timeline.changes import Changes, MessageChange, Stored
from runfall.timeline.items import Copyable
from runfall.timeline.run import CachedRun
from runfall.timeline.session import CachedSession

FUTURE_MS = 60_000  # a time further ahead than this comes from a wrong clock


class Dirty(Struct):
    """The rows of one session that must be derived again. Dicts with no values are ordered sets."""

    runs: dict[str, CachedRun] = {}
    calls: dict[str, None] = {}
    messages: dict[str, None] = {}
    reordered: bool = False  # a turn has moved or gone


class Step(Struct):
    now: int = 0
    reread: bool = False
    abridged: bool = False  # see `Batch.abridged`
    changes: Changes = field(default_factory=Changes)
    sessions: dict[str, CachedSession] = {}  # all that it has touched
    used_runs: dict[CachedSession, set[str]] = field(default_factory=lambda: defaultdict(set))
    fetched: dict[str, Stored | None] = {}  # items outside the runs in memory
    bodies: dict[str, Body] = {}  # by message
    links: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # unstored item ids, by key

    # For links.py: calls that started a subagent, and the tokens of calls.
    spawns: dict[str, None] = {}
    tokens: set[str] = set()
    # A workflow has up to a thousand subagents, so a change to one of them marks only that one.
    candidates: dict[str, dict[str, CachedSession]] = {}  # by token and id
    newcomers: dict[str, list[str]] = {}  # the ids of subagents, by call

    # For forks.py.
    prompts: dict[CachedSession, set[str]] = field(default_factory=lambda: defaultdict(set))  # new link keys
    retimed: dict[CachedSession, None] = {}  # its age or its turns have changed
    related: dict[CachedSession, None] = {}  # its fork group may have changed
    placed: dict[str, type[Copyable]] = {}  # items that came, went or moved
    moved_from: dict[CachedSession, int] = {}  # the first place whose run changed

    # For writes.py: the paths that each session has just written.
    written: dict[CachedSession, list[str]] = field(default_factory=lambda: defaultdict(list))

    # For derive.py.
    dirty: dict[CachedSession, Dirty] = field(default_factory=lambda: defaultdict(Dirty))

    def is_future(self, ts: int) -> bool:
        return ts > self.now + FUTURE_MS

    def mark_candidate(self, session: CachedSession, token: str | None) -> None:
        """The session shows this token or did, and may now match another call."""
        if token:
            self.candidates.setdefault(token, {})[session.id] = session

    def publish(self, row: Message, live: bool, hidden: bool) -> None:
        self.changes.messages[row.id] = MessageChange(row, live, self.bodies.get(row.id), hidden)
