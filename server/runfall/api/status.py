"""Routes that say how runfall itself is doing."""

import msgspec
from starlette.responses import Response

from runfall import __version__
from runfall.agents.registry import load_registry
from runfall.api.backend import Backend, as_response
from runfall.api.endpoint import Endpoint
from runfall.ingest.ingester import Ingester
from runfall.outputs.export import FORMAT_NAMES
from runfall.source import SourceStatus


class AgentFacts(msgspec.Struct, kw_only=True):
    """An agent that runfall can read, and what its records can tell."""

    name: str
    label: str
    records_waiting: bool
    records_liveness: bool
    subagents_inline: bool


class Status(msgspec.Struct, kw_only=True):
    """`indexing` is true from start-up until all that was on disk can be read back."""

    version: str
    indexing: bool
    sources: list[SourceStatus]
    agents: list[AgentFacts]
    export_formats: list[str]


class Health(msgspec.Struct):
    ok: bool


def agent_facts() -> list[AgentFacts]:
    return msgspec.convert(list(load_registry().agents.values()), list[AgentFacts], from_attributes=True)


def status_of(ingester: Ingester) -> Status:
    status, registry = ingester.status(), load_registry()
    return Status(
        version=__version__,
        indexing=status.indexing,
        sources=[*status.sources, *registry.failures],
        agents=agent_facts(),
        export_formats=list(FORMAT_NAMES),
    )


async def get_status(backend: Backend) -> Response:
    """What is being read, and how that is going."""
    return as_response(status_of(backend.ingester))


async def get_health(backend: Backend) -> Response:
    """Answers while runfall runs. It needs no token."""
    return as_response(Health(ok=True))


ENDPOINTS = [Endpoint("/api/status", get_status, Status), Endpoint("/healthz", get_health, Health)]
