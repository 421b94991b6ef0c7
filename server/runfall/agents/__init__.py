"""The registry: the one place outside its folder that names an agent."""

from runfall.source import Agent

AGENTS: tuple[Agent, ...] = ()
