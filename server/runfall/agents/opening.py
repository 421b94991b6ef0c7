"""Asks the agents for their sources. Where an agent's code fails, a source that says so takes its place."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from runfall.agents.registry import error_text
from runfall.source import Agent, Batch, Context, OptionError, Source, SourceStatus
from runfall.text import path_text

_HOUR_MS = 3_600_000


def open_homes(homes: Iterable[tuple[Agent, Path]]) -> Iterator[Source]:
    """One source for each home. A home that is named twice is opened once."""
    distinct = {(agent.name, os.path.realpath(home)): (agent, home) for agent, home in homes}
    for agent, home in distinct.values():
        yield from _guarded(agent, "open_home", path_text(home), partial(map, agent.open_home, [home]))


def open_default_homes(agent: Agent) -> list[Source]:
    def sources() -> Iterator[Source]:
        homes = list(agent.default_homes(os.environ, Path.home()))
        if not all(isinstance(home, Path) for home in homes):
            raise TypeError("it must return a list of Path")
        return open_homes((agent, home) for home in homes)

    return _guarded(agent, "default_homes", "its default homes", sources)


def open_options(agent: Agent, values: Mapping[str, Sequence[str]], data_dir: Path) -> list[Source]:
    """The sources that the agent's own options name. A bad value raises `OptionError`."""
    own = {option.flag: values[option.flag] for option in agent.options}
    if not any(own.values()):
        return []
    return _guarded(agent, "open_options", ", ".join(own), lambda: agent.open_options(own, data_dir))


def _guarded(
    agent: Agent, function: str, location: str, call: Callable[[], Iterable[Source]]
) -> list[Source]:
    try:
        sources = list(call())
        if not all(isinstance(getattr(source, "name", None), str) for source in sources):
            raise TypeError("it returned something that is not a Source")
    except OptionError:
        raise
    except (Exception, SystemExit) as error:
        # The message could quote the value of an option, which may be a secret.
        reason = type(error).__name__ if function == "open_options" else error_text(error)
        return [_FailedSource(agent, location, f"The agent's {function} failed ({reason}).")]
    return sources


class _FailedSource:
    """Reads nothing, and shows the failure wherever sources are listed."""

    def __init__(self, agent: Agent, location: str, cause: str) -> None:
        self.name = f"{agent.name}:{location}:failed"
        fix = f"Upgrade or uninstall the package that provides {agent.label}, or report this to its author."
        self._status = SourceStatus(
            name=self.name, agent=agent.name, location=location, state="error", detail=cause, fix=fix
        )

    def start(self, context: Context) -> None:
        pass

    def poll(self, now: int) -> int:
        return now + _HOUR_MS

    def pending(self) -> None:
        return None

    def read(self) -> Batch:
        raise AssertionError("nothing is ever pending")

    def indexing(self) -> bool:
        return False

    def status(self) -> SourceStatus:
        return self._status

    def close(self) -> None:
        pass
