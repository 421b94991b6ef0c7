"""How OpenCode's processes are found: 1.x works in the session's folder, and 2.x has one service for all."""

from collections.abc import Sequence
from pathlib import Path, PurePath

from runfall.agents.opencode.layout import DATABASE_PATTERN
from runfall.processes import ByFolder, ProcessSpec


def _is_opencode(arguments: Sequence[str]) -> bool:
    """An interpreter may come first, and npm installs the binary as `.opencode`."""
    return any(
        PurePath(word).name.lstrip(".").startswith("opencode") for word in arguments[:2] if ".db" not in word
    )


def _databases(home: Path) -> list[Path]:
    return [home] if home.is_file() else list(home.glob(DATABASE_PATTERN))


def _is_service(arguments: Sequence[str]) -> bool:
    return not {"serve", "web", "acp"}.isdisjoint(arguments[1:3])


PROCESSES = ProcessSpec(
    agent=ByFolder(_is_opencode, _databases),
    is_daemon=_is_service,
    session_variable="OPENCODE_SESSION_ID",
    output=r"[/\\]shell[/\\][^/\\]+[/\\]sh_\w+\.out$",
    copies_output=True,
)
