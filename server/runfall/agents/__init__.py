"""The registry: the one place outside its folder that names an agent."""

from runfall.agents import codex
from runfall.source import Agent

AGENTS: tuple[Agent, ...] = (codex.AGENT,)
