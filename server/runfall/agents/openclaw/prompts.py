"""Tells what somebody typed from what the gateway wrapped around it or sent in their name."""

import re
from typing import Any

from runfall.agents.fields import as_dict

# Names the channel, the sender and the time.
_ENVELOPE = re.compile(r"\s*\[(?:[\w ]{1,20} [^\]\n]{0,200}?)?\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\]\n]{0,40}\] ")
_WRAPPER = re.compile(
    r"""\s*(?:
        [A-Z][^\n()]{0,60}\ \(untrusted[^\n)]{0,40}\):\n```json\n.*?\n```   # sender, thread, quoted message
      | System(?:\ \(untrusted\))?:\ \[\d{4}-.*?(?:\n\n|\Z)                  # events since the last turn
      | Note:\ The\ previous\ agent\ run\ was\ aborted[^\n]*\n
      | \[Queued\ messages\ while\ agent\ was\ busy\]
    )""",
    re.VERBOSE | re.DOTALL,
)
_TRAILER = re.compile(r"\n(?:\[message_id: [^\]\n]*\]|\nUntrusted context \(metadata, .*)\Z", re.DOTALL)
_TASK = re.compile(r"^\[Subagent Task\](?:: (?P<whole>.*)|\n\n(?P<closed>.*))", re.MULTILINE | re.DOTALL)
_COMMAND_ENDED = re.compile(r"\bExec (completed|failed) \(([\w-]+), (?:code (-?\d{1,9})|signal)")
_INJECTED = (
    "[System Message]",
    "[System]",
    "[Queued announce messages",
    "[OpenClaw ",
    "[cron:",
    "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>",
    "A new session was started via /new or /reset",
    "An async command you ran earlier has completed",
    "A scheduled reminder has been triggered",
    "Pre-compaction memory flush",
    "Read HEARTBEAT.md if it exists",
)


def typed_text(text: str, provenance: Any) -> str | None:
    """The prompt without its wrappers, or `None` if neither a person nor another agent gave one."""
    start = 0
    while wrapper := _WRAPPER.match(text, start) or _ENVELOPE.match(text, start):
        start = wrapper.end()
    typed = _TRAILER.sub("", text[start:].strip())
    if typed.startswith("[Subagent ") and (task := _TASK.search(typed)):
        closed = task["closed"] or ""  # ends with a paragraph of the gateway's own
        return task["whole"] or closed.rpartition("\n\n")[0] or closed
    origin = as_dict(provenance)
    if origin.get("kind") not in (None, "external_user") and origin.get("sourceTool") != "sessions_send":
        return None
    if typed.startswith(_INJECTED) or (not typed and text.startswith("System")):
        return None
    return typed


def without_envelope(text: str) -> str:
    """Strips the channel's envelope, as `chat.history` does."""
    envelope = _ENVELOPE.match(text)
    return text[envelope.end() :] if envelope else text


def ended_commands(text: str) -> list[tuple[str, bool]]:
    """The background commands whose end `text` announces, each with whether it succeeded."""
    if not text.startswith("System"):
        return []
    return [(name, how == "completed" and code == "0") for how, name, code in _COMMAND_ENDED.findall(text)]
