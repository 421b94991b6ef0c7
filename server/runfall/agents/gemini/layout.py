"""Where Gemini CLI keeps its chats: `tmp/<project>/chats/session-*.jsonl`, and `<session>/*.jsonl` there."""

from functools import partial
from pathlib import Path

from runfall.tail.lines import line_reader
from runfall.tail.reader import Reader
from runfall.text import path_text


class GeminiLayout:
    def enters(self, folder: Path, depth: int) -> bool:
        return depth == 0 or not {folder.name, folder.parent.name}.isdisjoint(("tmp", "chats"))

    def reader(self, file: Path, depth: int) -> Reader | None:
        is_subagent = file.parent.parent.name == "chats"
        is_chat = file.suffix == ".jsonl" and (is_subagent or file.parent.name == "chats" or depth == 1)
        if depth > 0 and not is_chat:
            return None
        from runfall.agents.gemini.decoder import ChatDecoder

        parent = path_text(file.parent.name) if is_subagent else ""
        return line_reader(file, partial(ChatDecoder, session=path_text(file.stem), parent=parent), "chat")
