"""Where Codex keeps its rollouts and their names."""

import re
from functools import partial
from pathlib import Path

from runfall.agents.codex import names
from runfall.tail.lines import line_reader
from runfall.tail.reader import Decoder, Reader

_ROLLOUT_FOLDER = re.compile(r"sessions|archived_sessions|\d{4}|\d{2}")
_ROLLOUT_NAME = re.compile(r"rollout-[\dT-]{19}-(?P<thread>[0-9a-f-]{36})(?P<revert>_[0-9a-f-]{36})?")
_OTHER_LOGS = ("history.jsonl", names.FILE_NAME)


class CodexLayout:
    def enters(self, folder: Path, depth: int) -> bool:
        return depth == 0 or _ROLLOUT_FOLDER.fullmatch(folder.name) is not None

    def reader(self, file: Path, depth: int) -> Reader | None:
        if file.name == names.FILE_NAME:
            return line_reader(file, names.NameDecoder, "thread names")
        is_rollout = file.name.endswith((".jsonl", ".jsonl.zst")) and not file.name.endswith(_OTHER_LOGS)
        if depth > 0 and not is_rollout:
            return None
        return line_reader(file, partial(_decoder, file.name), "rollout")


def _decoder(file_name: str) -> Decoder:
    """The thread's id in a file's name stands in for a header that was lost."""
    from runfall.agents.codex.decoder import RolloutDecoder
    from runfall.agents.codex.thread import Thread

    named = _ROLLOUT_NAME.match(file_name)
    if not named:
        return RolloutDecoder(thread=Thread(session=""))
    return RolloutDecoder(thread=Thread(session=named["thread"]), follows_revert=bool(named["revert"]))
