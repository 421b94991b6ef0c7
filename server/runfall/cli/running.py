"""Finds the runfall that is already running, so that a second bare `runfall` can open its page."""

from contextlib import suppress
from pathlib import Path

from runfall.client import Client, ClientError

URL_FILE = "url"
TIMEOUT_SECONDS = 2


def save_url(data_dir: Path, url: str) -> None:
    with suppress(OSError):  # the store reports a folder that cannot be written
        (data_dir / URL_FILE).write_text(f"{url}\n", "utf-8")


def running_url(data_dir: Path, usual_url: str) -> str | None:
    """The address of the runfall that last used `data_dir`, or else `usual_url`, if one answers there."""
    urls = [usual_url]
    with suppress(OSError, ValueError):
        urls.insert(0, (data_dir / URL_FILE).read_text("utf-8").strip())
    for url in urls:
        with suppress(ClientError):
            if Client(url, timeout=TIMEOUT_SECONDS).get("/healthz") == {"ok": True}:
                return url
    return None
