"""OpenClaw: transcripts in files or SQLite, and the live feed of a gateway."""

from pathlib import Path

from runfall.agents.openclaw.files import Layout, default_homes
from runfall.agents.openclaw.scribe import OpenClawScribe
from runfall.source import Agent, Source
from runfall.tail.folder import FolderSource

NAME = "openclaw"
GATEWAY_TOKEN_VARIABLE = "OPENCLAW_GATEWAY_TOKEN"


def open_home(home: Path) -> Source:
    return FolderSource(NAME, home, Layout())


def open_gateway(name: str, url: str, token: str | None, data_dir: Path | None) -> Source:
    """A single pass only uses a key that `data_dir` has, else a throwaway. A bad `url` is a `ValueError`."""
    from runfall.agents.openclaw.gateway.address import parse_address
    from runfall.agents.openclaw.gateway.source import GatewaySource

    return GatewaySource(NAME, name, parse_address(url, token), data_dir)


AGENT = Agent(
    name=NAME, label="OpenClaw", default_homes=default_homes, open_home=open_home, scribe=OpenClawScribe
)
