"""Where pi keeps its transcripts: `agent/sessions/<folder>/<time>_<id>.jsonl`."""

import re
from functools import partial
from pathlib import Path

from runfall.agents.pi_format.records import session_id_in
from runfall.tail.lines import line_reader
from runfall.tail.reader import Reader
from runfall.text import path_text

_TRANSCRIPT_NAME = re.compile(r"\d{4}-[\dT-]+Z_.+\.jsonl")


class PiLayout:
    def enters(self, folder: Path, depth: int) -> bool:
        return depth == 0 or folder.name in ("agent", "sessions") or folder.parent.name == "sessions"

    def reader(self, file: Path, depth: int) -> Reader | None:
        if depth > 0 and not _TRANSCRIPT_NAME.fullmatch(file.name):
            return None
        from runfall.agents.pi.decoder import SessionDecoder

        session = session_id_in(file.name) or path_text(file.stem)
        return line_reader(file, partial(SessionDecoder, session=session), "transcript")
