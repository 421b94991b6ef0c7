"""Lends the prefetch process the part of the fold that needs no state.

A table of tools holds closures, which cannot be sent to another process. So that process is given the agent's
name, and loads the agent from its entry point.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from runfall.agents import installed
from runfall.events import Event
from runfall.prepared import Prepare
from runfall.source import Agent
from runfall.timeline.parts import Splitter, pack_parts, validated


def preparer(agents: Mapping[str, Agent], name: str) -> Prepare | None:
    """`None` if another process would find a different agent under this name."""
    return partial(_prepare, name) if agents.get(name) is installed().get(name) else None


def _prepare(name: str, events: Sequence[Event]) -> bytes:
    return pack_parts(Splitter.of(installed(), name).split(map(validated, events)))
