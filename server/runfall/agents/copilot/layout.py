"""Where Copilot CLI keeps its data: `session-state/<id>/` for each session, and `logs/`."""

from functools import partial
from pathlib import Path

from runfall.agents.fields import UUID
from runfall.tail.lines import line_reader
from runfall.tail.reader import Reader


class CopilotLayout:
    def enters(self, folder: Path, depth: int) -> bool:
        return depth == 0 or folder.name in ("session-state", "logs") or bool(UUID.fullmatch(folder.name))

    def reader(self, file: Path, depth: int) -> Reader | None:
        from runfall.agents.copilot.decoder import EventDecoder
        from runfall.agents.copilot.log import LogReader
        from runfall.agents.copilot.workspace import WorkspaceReader

        session = file.parent.name if UUID.fullmatch(file.parent.name) else ""
        if file.name == "workspace.yaml" and session:
            return WorkspaceReader(file, session)
        if file.match("logs/process-*.log"):
            return LogReader(file)
        if file.name == "events.jsonl" or depth == 0:
            return line_reader(file, partial(EventDecoder, session=session), "events")
        return None
