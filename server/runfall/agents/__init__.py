"""The registry: the one place outside its folder that names an agent."""

from collections.abc import Mapping

from runfall.agents import claude_code, codex, openclaw, opencode
from runfall.agents.openclaw import GATEWAY_TOKEN_VARIABLE, open_gateway
from runfall.source import Agent

__all__ = ["AGENTS", "GATEWAY_TOKEN_VARIABLE", "installed", "open_gateway"]

AGENTS: tuple[Agent, ...] = (claude_code.AGENT, openclaw.AGENT, opencode.AGENT, codex.AGENT)


def installed() -> Mapping[str, Agent]:
    """Every agent, by its name."""
    return {agent.name: agent for agent in AGENTS}
