"""What `--no-bodies` keeps on the machine, beside the bodies themselves: every field that quotes one."""

import re
from typing import Any

from runfall.model import Alert, Call, Message, Run, Session
from runfall.relay.rows import RowBatch, Sent

# The value that is sent in place of each. A test fails for a text field that is in neither this nor its list.
BLANKS: dict[type, dict[str, Any]] = {
    Session: {"title": None, "phase": None},
    Run: {"user_prompt": "", "error": None},
    Call: {"summary": "", "command": None, "progress": None},
    Message: {"text": None, "tool_input": None},
}


def withhold_text(batch: RowBatch) -> None:
    sent: list[Sent[Any]] = [*batch.runs, *batch.calls, *batch.messages]
    for row in (*batch.sessions, *(each.row for each in sent)):
        for name, blank in BLANKS[type(row)].items():
            setattr(row, name, blank)
    for session in batch.sessions:
        session.bodies_withheld = True
    for alert in batch.alerts:
        alert.text = _own_words(alert)


def _own_words(alert: Alert) -> str:
    """An alert quotes after its first ": ". A stuck one also gives `progress.detail` in brackets."""
    return re.split(r": | \(" if alert.kind == "stuck" else ": ", alert.text, maxsplit=1)[0]
