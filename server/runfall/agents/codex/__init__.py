"""Codex: one rollout file for each thread, in JSON Lines."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from runfall.agents.codex.decoder import RolloutDecoder
from runfall.agents.codex.thread import Thread
from runfall.source import Agent, Source
from runfall.tail.folder import FolderSource
from runfall.tail.lines import line_reader
from runfall.tail.reader import Reader

NAME = "codex"

_ROLLOUT_FOLDER = re.compile(r"sessions|archived_sessions|\d{4}|\d{2}")
_ROLLOUT_NAME = re.compile(r"rollout-[\dT-]{19}-(?P<thread>[0-9a-f-]{36})")
_OTHER_LOGS = ("history.jsonl", "session_index.jsonl")


class RolloutLayout:
    def enters(self, folder: Path, depth: int) -> bool:
        return depth == 0 or _ROLLOUT_FOLDER.fullmatch(folder.name) is not None

    def reader(self, file: Path, depth: int) -> Reader | None:
        is_rollout = file.name.endswith((".jsonl", ".jsonl.zst")) and not file.name.endswith(_OTHER_LOGS)
        if depth > 0 and not is_rollout:
            return None
        named = _ROLLOUT_NAME.match(file.name)  # it stands in for a header that was lost
        thread_id = named["thread"] if named else ""
        return line_reader(file, lambda: RolloutDecoder(thread=Thread(id=thread_id)), format="rollout")


def default_homes(environment: Mapping[str, str], home: Path) -> Sequence[Path]:
    return [Path(environment.get("CODEX_HOME") or home / ".codex")]


def open_home(home: Path) -> Source:
    return FolderSource(NAME, home, RolloutLayout())


AGENT = Agent(name=NAME, label="Codex", default_homes=default_homes, open_home=open_home)
