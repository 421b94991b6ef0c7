"""Names subagents, and links each to the call that started it."""

from collections.abc import Iterator
from typing import Any

from runfall.agents.claude_code.records import digest
from runfall.agents.fields import as_text, member
from runfall.events import Event, SessionSeen, Spawned
from runfall.tail.reader import Decoder

TOOLS = ("Agent", "Task")
# Subagents that Claude Code starts for its own purposes.
INTERNAL_IDS = ("aprompt_suggestion-", "acompact-", "aside_question-")

_UNIQUE_LENGTH = 16


def session_key(root: str, agent: str) -> str:
    """Qualifies a short id by its root session. Older releases use seven digits, which can collide."""
    return agent if len(agent) >= _UNIQUE_LENGTH else f"{root}/{agent}"


def link_key(root: str, prompt: str) -> str:
    """Links a call to its subagent by their shared prompt, as the subagent's id is written only later."""
    return f"{root} {digest(prompt.strip())}"


def workflow_key(run: str) -> str:
    """Links a workflow's call to its agents, whose folder is named after the run."""
    return f"workflow {run}"


def is_internal_prompt(prompt: str) -> bool:
    return prompt == "Warmup" or prompt.startswith("[SUGGESTION MODE")


class MetaDecoder(Decoder):
    """Reads `agent-<id>.meta.json`, which appears as soon as the subagent starts."""

    root: str
    agent: str

    def decode(self, record: Any) -> Iterator[Event]:
        child = session_key(self.root, self.agent)
        if description := as_text(member(record, "description")):
            yield SessionSeen(session=child, native_id=self.agent, title=description)
        if phase := as_text(member(record, "workflowPhase")):
            yield SessionSeen(session=child, native_id=self.agent, phase=phase)
        if call := as_text(member(record, "toolUseId")):
            parent = as_text(member(record, "parentAgentId"))
            yield Spawned(
                session=session_key(self.root, parent) if parent else self.root, key=call, child=child
            )
