"""How pi's processes are found: it works in the session's folder, and names the session to its commands."""

from collections.abc import Sequence
from pathlib import PurePath

from runfall.processes import ByFolder, ProcessSpec


def _is_pi(arguments: Sequence[str]) -> bool:
    """It replaces its command line with `pi`."""
    return bool(arguments) and PurePath(arguments[0]).stem.strip() in ("pi", "pi-rpc")


PROCESSES = ProcessSpec(agent=ByFolder(_is_pi), session_variable="PI_SESSION_ID")
