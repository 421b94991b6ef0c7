"""Codex: one rollout file for each thread, in JSON Lines."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from runfall.agents.codex.decoder import RolloutDecoder
from runfall.agents.codex.scribe import CodexScribe
from runfall.agents.codex.thread import Thread
from runfall.source import Agent, Source
from runfall.tail.folder import FolderSource
from runfall.tail.lines import line_reader
from runfall.tail.reader import Reader

NAME = "codex"

_ROLLOUT_FOLDER = re.compile(r"sessions|archived_sessions|\d{4}|\d{2}")
_ROLLOUT_NAME = re.compile(r"rollout-[\dT-]{19}-(?P<thread>[0-9a-f-]{36})(?P<revert>_[0-9a-f-]{36})?")
_OTHER_LOGS = ("history.jsonl", "session_index.jsonl")


class RolloutLayout:
    def enters(self, folder: Path, depth: int) -> bool:
        return depth == 0 or _ROLLOUT_FOLDER.fullmatch(folder.name) is not None

    def reader(self, file: Path, depth: int) -> Reader | None:
        is_rollout = file.name.endswith((".jsonl", ".jsonl.zst")) and not file.name.endswith(_OTHER_LOGS)
        if depth > 0 and not is_rollout:
            return None
        return line_reader(file, partial(new_decoder, file.name), format="rollout")


def new_decoder(file_name: str) -> RolloutDecoder:
    """The thread's id in a file's name stands in for a header that was lost."""
    named = _ROLLOUT_NAME.match(file_name)
    if not named:
        return RolloutDecoder(thread=Thread(id=""))
    return RolloutDecoder(thread=Thread(id=named["thread"]), follows_revert=bool(named["revert"]))


def default_homes(environment: Mapping[str, str], home: Path) -> Sequence[Path]:
    return [Path(environment.get("CODEX_HOME") or home / ".codex")]


def open_home(home: Path) -> Source:
    return FolderSource(NAME, home, RolloutLayout())


AGENT = Agent(name=NAME, label="Codex", default_homes=default_homes, open_home=open_home, scribe=CodexScribe)
