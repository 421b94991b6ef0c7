"""pi: one transcript for each session, in JSON Lines."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from runfall.agents.pi.layout import PiLayout
from runfall.agents.pi.processes import PROCESSES
from runfall.source import Agent, Source
from runfall.tail.folder import FolderSource
from runfall.toolspec import Timeout, ToolSpec

NAME = "pi"


def default_homes(environment: Mapping[str, str], home: Path) -> Sequence[Path]:
    own = Path(environment.get("PI_CODING_AGENT_DIR") or home / ".pi" / "agent")
    sessions = environment.get("PI_CODING_AGENT_SESSION_DIR")
    return [own, Path(sessions)] if sessions else [own]


def open_home(home: Path) -> Source:
    return FolderSource(NAME, home, PiLayout())


AGENT = Agent(
    name=NAME,
    label="pi",
    default_homes=default_homes,
    open_home=open_home,
    tools={"bash": ToolSpec("shell", timeout=Timeout("timeout", unit_ms=1000))},
    records_waiting=True,  # it never asks for approval, so no wait must be guessed
    processes=PROCESSES,
    resume=lambda session: ["pi", "--session", session.native_id],
)
