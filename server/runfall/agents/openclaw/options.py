"""The options that name gateways, and their tokens."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from runfall.source import Option, OptionError

GATEWAY = Option("--gateway", metavar="[NAME=]URL", help="A gateway to watch: ws:// or wss://.")
GATEWAY_TOKEN = Option(
    "--gateway-token",
    metavar="[NAME=]TOKEN",
    help="The token of that gateway, or of all of them.",
    variables=["OPENCLAW_GATEWAY_TOKEN"],
)

_NAMED_URL = re.compile(r"(?:([\w.-]+)=)?(wss?://\S+)")


class Gateway(NamedTuple):
    name: str
    url: str
    token: str | None


def gateways_in(values: Mapping[str, Sequence[str]]) -> list[Gateway]:
    """Each gateway that the options name, with its own token or else the shared one."""
    urls = _urls_by_name(values[GATEWAY.flag])
    own_tokens, shared_token = {}, None
    for token in values[GATEWAY_TOKEN.flag]:
        name, equals, own = token.partition("=")
        if equals and name in urls:
            own_tokens[name] = own
        elif own.strip("=") and urls.keys() - {"default"}:
            # Taken as the shared token, a token under a mistyped name would be sent to every gateway.
            names = ", ".join(f"{each}=" for each in urls)
            raise OptionError(GATEWAY_TOKEN, f"one names no gateway. Begin each with one of: {names}")
        else:
            shared_token = token
    return [Gateway(name, url, own_tokens.get(name, shared_token)) for name, url in urls.items()]


def _urls_by_name(addresses: Sequence[str]) -> dict[str, str]:
    urls: dict[str, str] = {}
    for address in addresses:
        match = _NAMED_URL.fullmatch(address)
        if match is None:
            raise OptionError(GATEWAY, "write it like ws://127.0.0.1:18789 or NAME=wss://HOST.")
        name = match[1] or "default"
        if name in urls:
            raise OptionError(GATEWAY, f"two are named {name!r}. Name each: NAME=URL.")
        urls[name] = match[2]
    return urls
