"""Where Copilot CLI keeps its data: `session-state/<id>/` for each session, and `logs/`."""

import re
from functools import partial
from pathlib import Path

from runfall.tail.lines import line_reader
from runfall.tail.reader import Reader

_SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class CopilotLayout:
    def enters(self, folder: Path, depth: int) -> bool:
        return (
            depth == 0 or folder.name in ("session-state", "logs") or bool(_SESSION_ID.fullmatch(folder.name))
        )

    def reader(self, file: Path, depth: int) -> Reader | None:
        from runfall.agents.copilot.decoder import EventDecoder
        from runfall.agents.copilot.log import LogReader
        from runfall.agents.copilot.workspace import WorkspaceReader

        session = file.parent.name if _SESSION_ID.fullmatch(file.parent.name) else ""
        if file.name == "workspace.yaml" and session:
            return WorkspaceReader(file, session)
        if file.match("logs/process-*.log"):
            return LogReader(file)
        if file.name == "events.jsonl" or depth == 0:
            return line_reader(file, partial(EventDecoder, session=session), "events")
        return None
