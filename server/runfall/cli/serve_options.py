"""The options that say where and to whom runfall serves."""

import re
from urllib.parse import urlsplit

import click
from msgspec import Struct

from runfall.cli.options import Command, option, option_group


class ServeOptions(Struct, frozen=True, kw_only=True):
    host: str = "127.0.0.1"
    port: int = 8417
    token: str | None = None
    public_url: str | None = None
    allow_host: tuple[str, ...] = ()
    max_subscribers: int = 1000
    no_open: bool = False


def serve_options(command: Command) -> Command:
    """Gives the command a parameter `options: ServeOptions`."""
    default = ServeOptions()
    return option_group(
        "options",
        ServeOptions,
        option(
            "--host",
            default=default.host,
            show_default=True,
            metavar="ADDRESS",
            help="Where to listen. Off loopback a token is needed, and one is made if none is given.",
        ),
        option(
            "--port",
            default=default.port,
            show_default=True,
            type=click.IntRange(0, 65535),
            metavar="PORT",
            help="0 takes a free one.",
        ),
        option("--token", type=_token, metavar="TOKEN", help="Answer only those who show it."),
        option("--public-url", type=_public_url, metavar="URL", help="Where a reverse proxy serves runfall."),
        option(
            "--allow-host",
            type=_host_name,
            multiple=True,
            metavar="NAME",
            help="One more name that runfall is reached by. Repeatable.",
        ),
        option(
            "--max-subscribers",
            default=default.max_subscribers,
            show_default=True,
            type=click.IntRange(min=1),
            metavar="N",
            help="How many WebSockets may be open.",
        ),
        option("--no-open", is_flag=True, help="Do not open the page in a browser."),
    )(command)


def _token(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("it must fit in a header: use ASCII letters, digits and signs, and no spaces.")
    return text


def _public_url(text: str) -> str:
    parts = urlsplit(text)
    is_plain = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment or parts.username)
    if parts.scheme not in ("http", "https") or not is_plain:
        raise ValueError("write it like https://example.com/runfall/.")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}/"


def _host_name(text: str) -> str:
    name = urlsplit(text if "//" in text else f"//{text}").hostname
    if not name or "*" in name:
        raise ValueError("give one whole name, like devbox.example.com.")
    return name
