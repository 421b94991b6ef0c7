"""The agents that come with runfall, and the registry of all that are installed.

Every start loads every agent, so each imports its decoder only when it has found something to read.
"""

from collections.abc import Mapping

from runfall.agents.registry import load_registry
from runfall.source import Agent

# Loaded at its first use, not with this package: a plug-in that is being loaded imports from this package.
AGENTS: tuple[Agent, ...]


def installed() -> Mapping[str, Agent]:
    """Every working agent by its name: runfall's own first, then the plug-ins."""
    return load_registry().agents


def __getattr__(name: str) -> tuple[Agent, ...]:
    if name == "AGENTS":
        return tuple(installed().values())
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
