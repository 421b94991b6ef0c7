"""Loads the agents from the entry-point group `runfall.agents`. A broken one is reported and left out."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from runfall.health import ProblemError
from runfall.source import Agent, Option, SourceStatus
from runfall.text import printable_line
from runfall.toolspec import ToolSpec

if TYPE_CHECKING:
    from importlib.metadata import Distribution, EntryPoint

GROUP = "runfall.agents"

# runfall's own agents load first, so that no plug-in can take their names. Packaging tools sort entry
# points by name, so the order in which they are shown is given here.
_OWN_FOLDERS = ("claude_code", "openclaw", "opencode", "codex", "copilot", "gemini", "pi")
_OWN_MODULES = [f"runfall.agents.{name}" for name in _OWN_FOLDERS]

# The options of runfall's commands. No agent may take one, or its variable. A test keeps this list whole.
RESERVED_OPTIONS = """
    --agent --alerts --allow-host --data-dir --family --format --help --host --json --keep-days --line
    --max-subscribers --name --names --nats --nats-ca --nats-cert --nats-creds --nats-key --nats-nkey
    --nats-tls-first --no-bodies --no-mask --no-open --no-probe --notify --notify-after --notify-on
    --notify-test --otlp --otlp-bodies --otlp-header --output --port --project --public-url --run --runs
    --session --since --stale-after --status --stuck-after --timeout --token --url --version
"""

_FLAG = re.compile(r"--[A-Za-z][A-Za-z0-9_-]{0,63}")
_FIELD_TYPES: dict[str, type] = {
    "name": str,
    "label": str,
    "version": int,
    "tools": Mapping,
    **dict.fromkeys(("records_waiting", "records_liveness", "subagents_inline", "reuses_sessions"), bool),
}
_CAUSE_CHARS = 300

log = logging.getLogger(__name__)


class Registry(NamedTuple):
    agents: Mapping[str, Agent]
    failures: list[SourceStatus]  # one for each plug-in that was left out


@cache
def load_registry() -> Registry:
    """Load every installed agent, once in a process. Each failure is also logged."""
    agents: dict[str, Agent] = {}
    failures: list[SourceStatus] = []
    for entry in sorted(_entry_points(failures), key=_load_order):
        with _reporting(entry.dist, entry.value, failures):
            agent = _checked(entry.load())
            _check_options(agent, agents.values())
            agents[agent.name] = agent
    if not agents and not failures:
        cause, fix = "No agent is registered.", "Install runfall again with pip, which registers its own."
        failures.append(SourceStatus(name="plug-in", location=GROUP, state="error", detail=cause, fix=fix))
    for failure in failures:
        log.warning("%s %s: %s %s", failure.name, failure.location, failure.detail, failure.fix)
    return Registry(agents, failures)


def variable_of(flag: str) -> str:
    """The environment variable that stands for an option."""
    return "RUNFALL_" + flag.removeprefix("--").replace("-", "_").upper()


def error_text(error: BaseException) -> str:
    """An exception from a plug-in, in one line."""
    return printable_line(f"{type(error).__name__}: {error}".removesuffix(": ")[:_CAUSE_CHARS])


def _entry_points(failures: list[SourceStatus]) -> list["EntryPoint"]:
    """Ask each distribution by itself, as `entry_points()` raises if any one has a malformed list."""
    from importlib.metadata import distributions  # slow to import, and a child process never needs it

    found: dict[tuple[str, str], EntryPoint] = {}  # a folder can be on the import path twice
    for distribution in distributions():
        with _reporting(distribution, "entry_points.txt", failures):
            if GROUP in (distribution.read_text("entry_points.txt") or ""):
                for entry in distribution.entry_points.select(group=GROUP):
                    found.setdefault((entry.name, entry.value), entry)
    return list(found.values())


def _load_order(entry: "EntryPoint") -> tuple[int, str, str]:
    module = entry.value.partition(":")[0]
    rank = _OWN_MODULES.index(module) if module in _OWN_MODULES else len(_OWN_MODULES)
    return rank, entry.name, entry.value


@contextmanager
def _reporting(
    distribution: "Distribution | None", what: str, failures: list[SourceStatus]
) -> Iterator[None]:
    """Turn whatever goes wrong with a plug-in into a failure. What it prints stays out of an export."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        if isinstance(error, ProblemError):
            cause, fix = error.cause, error.fix
        else:
            cause, fix = f"It failed to load ({error_text(error)}).", "Upgrade it, or install what it needs."
        package = printable_line((distribution and distribution.name) or "its package")
        failures.append(
            SourceStatus(
                name=f"plug-in {package}",
                location=printable_line(what),
                state="error",
                detail=cause,
                fix=f"{fix} To do without it, uninstall {package}.",
            )
        )


def _checked(agent: object) -> Agent:
    if not isinstance(agent, Agent):
        raise ProblemError(
            f"Its entry point names a {type(agent).__name__}, not an Agent.",
            "Point it at an instance of runfall.source.Agent, like package:AGENT.",
        )
    for field, expected in _FIELD_TYPES.items():
        if not isinstance(getattr(agent, field), expected):
            raise ProblemError(f"Its Agent.{field} has the wrong type.", f"Make it a {expected.__name__}.")
    for field, items, expected in (
        ("tools", agent.tools.values(), ToolSpec),
        ("options", agent.options, Option),
    ):
        if not all(isinstance(item, expected) for item in items):
            raise ProblemError(f"Its Agent.{field} has a wrong item.", f"Make each a {expected.__name__}.")
    return agent


def _check_options(agent: Agent, earlier: Iterable[Agent]) -> None:
    """Raise unless the agent's options are well formed and free. Two collide if their variables do."""
    owners = dict.fromkeys(map(variable_of, RESERVED_OPTIONS.split()), "runfall")
    for other in earlier:
        owners.update(dict.fromkeys(map(variable_of, _flags(other)), f"the agent {other.label}"))
    for flag in _flags(agent):
        if not _FLAG.fullmatch(flag):
            raise ProblemError(
                f"{flag!r} cannot be an option.",
                "Name the agent and its options with a letter, then letters, digits and hyphens.",
            )
        if owner := owners.get(variable_of(flag)):
            raise ProblemError(f"Its option {flag} is taken by {owner}.", "Give it another name.")
        owners[variable_of(flag)] = "another of its own"


def _flags(agent: Agent) -> list[str]:
    return [f"--{agent.name}", *(option.flag for option in agent.options)]
