"""Tells what somebody typed from what the gateway wrapped around it or sent in their name."""

import re
from typing import Any, NamedTuple

from runfall.agents.fields import as_dict
from runfall.events import Outcome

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
_CRON = re.compile(r"\[cron:[\w-]+ ([^\]\n]{1,200})\]")
_COMMAND_ENDED = re.compile(
    r"\bExec (?P<how>completed|failed|finished|denied) \("
    r"(?:(?:gateway|node=\S+) id=)?(?P<name>[\w-]+), (?:session=[\w-]+, )?(?:code (?P<code>-?\d{1,9}))?"
)
_COMMAND_NOTICES = (
    "An async command you ran earlier",
    "An async command completion event was triggered",
    "An async command the user already approved",
    "An async command did not run.",
)
_INJECTED = (
    "[System Message]",
    "[System]",
    "[Queued announce messages",
    "[OpenClaw ",
    "[cron:",
    "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>",
    "A new session was started via /new or /reset",
    *_COMMAND_NOTICES,
    "A scheduled reminder has been triggered",
    "Pre-compaction memory flush",
    "Read HEARTBEAT.md if it exists",
)


class CommandEnd(NamedTuple):
    name: str  # of its process session, or of its approval
    status: Outcome
    exit_code: int | None


def typed_text(text: str, provenance: Any) -> str | None:
    """The prompt without its wrappers, or `None` if neither a person nor another agent gave one."""
    typed = _unwrapped(text)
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


def is_from_person(text: str, provenance: Any) -> bool:
    """Whether a person sent this prompt, and not another agent."""
    is_task = _unwrapped(text).startswith("[Subagent ")
    return not is_task and as_dict(provenance).get("kind") in (None, "external_user")


def cron_job(text: str) -> str | None:
    """The name of the job that sent `text`."""
    job = _CRON.match(_unwrapped(text))
    return job[1] if job else None


def ended_commands(text: str) -> list[CommandEnd]:
    """The background commands whose end `text` announces."""
    if not without_envelope(text).startswith(("System", *_COMMAND_NOTICES)):
        return []
    return [_command_end(found) for found in _COMMAND_ENDED.finditer(text)]


def _command_end(found: re.Match[str]) -> CommandEnd:
    if found["how"] == "denied":
        return CommandEnd(found["name"], "interrupted", None)
    code = int(found["code"]) if found["code"] else None
    return CommandEnd(found["name"], "ok" if code == 0 and found["how"] != "failed" else "error", code)


def _unwrapped(text: str) -> str:
    start = 0
    while wrapper := _WRAPPER.match(text, start) or _ENVELOPE.match(text, start):
        start = wrapper.end()
    return _TRAILER.sub("", text[start:].strip())
