"""For `--no-bodies`: blanks every field of a row that quotes a prompt, an input or a result."""

import re
from typing import Any

from runfall.model import Alert, Call, Message, Run, Session
from runfall.relay.rows import RowBatch, Sent

# What is sent in place of each field. A test fails for a new text field until it is listed here or as safe.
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
        alert.text = _without_quotes(alert)


def _without_quotes(alert: Alert) -> str:
    """Transcript text follows an alert's first ": ". A stuck one also has some in brackets."""
    return re.split(r": | \(" if alert.kind == "stuck" else ": ", alert.text, maxsplit=1)[0]
