"""OpenClaw: transcripts in files or SQLite, and the live feed of a gateway."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from runfall.agents import claude_code, codex
from runfall.agents.fields import Json, as_text
from runfall.agents.kit.planning import json_answers, question_tool, todo_tool
from runfall.agents.openclaw.options import GATEWAY, GATEWAY_TOKEN, gateways_in, token_setting
from runfall.agents.openclaw.processes import PROCESSES
from runfall.agents.openclaw.sessions import is_incognito
from runfall.agents.openclaw.source import OpenClawSource
from runfall.source import Agent, OptionError, Source
from runfall.toolspec import Timeout, ToolSpec

NAME = "openclaw"


def _answers(result: str, question: Json, _nth: int) -> list[str]:
    return json_answers(result, "answers", "answers", as_text(question.get("id")))


TOOLS = {
    # OpenClaw can hand a run to Claude Code or to Codex, whose tools keep their names.
    **claude_code.TOOLS,
    **codex.TOOLS,
    "ask_user": question_tool(_answers),
    "bash": ToolSpec("shell", timeout=Timeout("timeout", unit_ms=1000)),
    "exec": ToolSpec("shell", timeout=Timeout("timeout", unit_ms=1000)),
    "memory_search": ToolSpec("search"),
    "process": ToolSpec("shell"),
    "progress_card": todo_tool("plan", "step", {"plan": "markdown"}),
    "sessions_spawn": ToolSpec("subagent", subject=["label"]),
    "tool_search": ToolSpec("search"),
    "tool_search_code": ToolSpec("search"),
    "wait": ToolSpec("shell"),
}

_FORMER_HOMES = (".clawdbot", ".moltbot")


def default_homes(environment: Mapping[str, str], home: Path) -> Sequence[Path]:
    if named := environment.get("OPENCLAW_STATE_DIR"):
        return [home / named[2:] if named.startswith("~/") else Path(named)]
    home = Path(environment.get("OPENCLAW_HOME") or home)
    former = [home / name for name in _FORMER_HOMES if (home / name).is_dir()]
    main = former[0] if former and not (home / ".openclaw").exists() else home / ".openclaw"
    profiles = sorted(agents.parent for agents in home.glob(".openclaw-*/agents"))  # of --profile and --dev
    return [main, *profiles]


def open_home(home: Path) -> Source:
    return OpenClawSource(NAME, home)


def open_gateway(
    name: str, url: str, token: str | None, data_dir: Path, setting: str = GATEWAY_TOKEN.flag
) -> Source:
    """A source for one gateway, whose device key is kept in `data_dir`. A bad `url` raises `ValueError`."""
    from runfall.agents.openclaw.gateway.address import parse_address
    from runfall.agents.openclaw.gateway.source import GatewaySource

    return GatewaySource(NAME, name, parse_address(url, token, setting), data_dir)


def open_gateways(values: Mapping[str, Sequence[str]], data_dir: Path) -> Sequence[Source]:
    gateways = gateways_in(values)
    try:
        return [open_gateway(*gateway, data_dir, token_setting(values)) for gateway in gateways]
    except ValueError as error:
        raise OptionError(GATEWAY, str(error)) from None


AGENT = Agent(
    name=NAME,
    label="OpenClaw",
    default_homes=default_homes,
    open_home=open_home,
    tools=TOOLS,
    processes=PROCESSES,
    resume=lambda session: ["openclaw", "tui", "--session", session.key] if session.key else [],
    options=[GATEWAY, GATEWAY_TOKEN],
    open_options=open_gateways,
    reuses_sessions=True,
    is_private=is_incognito,
    version=1,
)
