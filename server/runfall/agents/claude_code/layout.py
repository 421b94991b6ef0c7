"""Where Claude Code keeps its transcripts, its subagents and its status files."""

import re
from functools import partial
from pathlib import Path

from runfall.agents.claude_code import saved_outputs, status, subagents
from runfall.agents.fields import UUID
from runfall.tail.document import DocumentReader
from runfall.tail.lines import line_reader
from runfall.tail.reader import Decoder, Reader
from runfall.text import path_text

_PROJECT = re.compile(r"-|[A-Za-z]--")  # a folder's path, with dashes for its separators
_COWORK_TASK = re.compile(f"local_{UUID.pattern}")  # Claude Desktop keeps a home in each
_AGENT_FILE = re.compile(r"agent-([\w-]+)\.(jsonl|jsonl\.zst|meta\.json)")
_TRANSCRIPTS = (".jsonl", ".jsonl.zst", ".ndjson")
_NO_TRANSCRIPTS = ("history.jsonl", "journal.jsonl", "audit.jsonl")
_SECRETS = (".key", ".credentials.json")


class ClaudeCodeLayout:
    def enters(self, folder: Path, depth: int) -> bool:
        *above, name = folder.parts
        if "projects" in above[-1:]:
            return True
        if name in ("memory", saved_outputs.FOLDER, "model-calls"):
            return False
        return (
            name in ("projects", "subagents", "local-agent-mode-sessions")
            or (name in ("sessions", ".claude") and depth <= 2)
            or (name == ".claude" and bool(_COWORK_TASK.fullmatch(folder.parent.name)))
            or "projects" in above[-2:]
            or "subagents" in above[-2:]
            or bool(UUID.fullmatch(name) or _COWORK_TASK.fullmatch(name) or _PROJECT.match(name))
        )

    def reader(self, file: Path, depth: int) -> Reader | None:
        name = file.name
        if status.FILE_NAME.fullmatch(name) and file.parent.name == "sessions":
            return status.StatusReader(file)
        agent = found[1] if (found := _AGENT_FILE.fullmatch(name)) else ""
        if agent.startswith(subagents.INTERNAL_IDS) or name in _NO_TRANSCRIPTS or name.endswith(_SECRETS):
            return None
        if name.endswith(".meta.json"):
            return _meta_reader(file, agent)
        if depth and not name.lower().endswith(_TRANSCRIPTS):
            return None
        return line_reader(
            file, partial(_decoder, file, agent), "transcripts", partial(saved_outputs.attach, file)
        )


def _decoder(file: Path, agent: str) -> Decoder:
    from runfall.agents.claude_code.decoder import TranscriptDecoder

    stem = path_text(file.name).partition(".")[0]
    workflow = path_text(file.parent.name) if file.parent.parent.name == "workflows" else ""
    return TranscriptDecoder(file_id=stem, named=bool(UUID.fullmatch(stem)), agent=agent, workflow=workflow)


def _meta_reader(file: Path, agent: str) -> Reader | None:
    folder = next((each for each in file.parents if each.name == "subagents"), None)
    if folder is None or not agent:
        return None
    new_decoder = partial(subagents.MetaDecoder, root=path_text(folder.parent.name), agent=agent)
    return DocumentReader(file, new_decoder, "transcripts")
