"""`runfall status --line`. It lies outside `cli`, whose imports would take most of its time."""

import os
from collections import Counter

from runfall.client import DEFAULT_URL, Client, ClientError, NotRunningError

TIMEOUT_SECONDS = 3

# Each kind of lane, in the board's words.
LABELS = {
    "waiting": "needs you",
    "stuck": "stuck",
    "loop": "keeps failing",
    "died": "died",
    "failed": "failed",
    "conflict": "in conflict",
    "retrying": "retrying",
    "finished": "finished",
    "paused": "still waiting",
    "working": "working",
    "background": "in the background",
    "unreachable": "unreachable",
}


def print_line(url: str, token: str | None) -> int:
    """Prints counts only: tmux would obey a `#` in a title. Returns the exit code.

    A failure goes to standard output too, as a status bar shows nothing else.
    """
    try:
        board = Client(url, token, TIMEOUT_SECONDS).get("/api/board")
    except NotRunningError:
        print("runfall is not running")
        return 1
    except ClientError as error:
        print(f"runfall: {error}".replace("#", ""))
        return 1
    counts = Counter(LABELS.get(lane["kind"], "other") for lane in board["sessions"])
    parts = [f"{count} {label}" for label, count in counts.items()]
    print(", ".join([*parts, "indexing"] if board["indexing"] else parts) or "nothing running")
    return 0


def options_in(arguments: list[str]) -> tuple[str, str | None] | None:
    """The URL and the token, if the arguments are a plain `status --line`. All else is left to click."""
    if arguments[:1] != ["status"] or "--line" not in arguments:
        return None
    values = {
        "--url": os.environ.get("RUNFALL_URL") or DEFAULT_URL,
        "--token": os.environ.get("RUNFALL_TOKEN", ""),
    }
    rest = (each for each in arguments[1:] if each != "--line")
    for argument in rest:
        flag, _, value = argument.partition("=")
        if flag not in values or not (value := value or next(rest, "")):
            return None
        values[flag] = value
    return values["--url"], values["--token"] or None
