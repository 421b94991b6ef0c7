"""The options that name gateways, and their tokens."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from runfall.source import Option, OptionError

_PASSWORD_VARIABLE = "OPENCLAW_GATEWAY_PASSWORD"

GATEWAY = Option("--gateway", metavar="[NAME=]URL", help="A gateway to watch: ws:// or wss://.")
GATEWAY_TOKEN = Option(
    "--gateway-token",
    metavar="[NAME=]TOKEN",
    help="The token or password of that gateway, or of all of them.",
    variables=["OPENCLAW_GATEWAY_TOKEN", _PASSWORD_VARIABLE],
)

DEFAULT_NAME = "default"

_TOKEN_VARIABLES = ("RUNFALL_GATEWAY_TOKEN", *GATEWAY_TOKEN.variables)  # the first that is set is read
_NAMED_URL = re.compile(r"(?:([\w.-]+)=)?(wss?://\S+)")


class Gateway(NamedTuple):
    name: str
    url: str
    token: str | None


def gateways_in(values: Mapping[str, Sequence[str]]) -> list[Gateway]:
    """Each gateway that the options name, with its own token or else the shared one."""
    urls = _urls_by_name(values[GATEWAY.flag])
    own_tokens, shared_token = {}, None
    tokens, setting = values[GATEWAY_TOKEN.flag], token_setting(values)
    if setting == _PASSWORD_VARIABLE:  # it is one password, whatever spaces and equals signs it has
        tokens, shared_token = [], os.environ[setting]
    for token in tokens:
        name, equals, own = token.partition("=")
        if equals and name in urls:
            own_tokens[name] = own
        elif own.strip("=") and urls.keys() - {DEFAULT_NAME}:
            # Taken as the shared token, a token under a mistyped name would be sent to every gateway.
            names = ", ".join(f"{each}=" for each in urls)
            raise OptionError(GATEWAY_TOKEN, f"one names no gateway. Begin each with one of: {names}")
        else:
            shared_token = token
    return [Gateway(name, url, own_tokens.get(name, shared_token)) for name, url in urls.items()]


def token_setting(values: Mapping[str, Sequence[str]]) -> str:
    """The option or variable that gave the tokens, and so overrides the others. With none, the usual one."""
    tokens = list(values[GATEWAY_TOKEN.flag])
    if not tokens:
        return GATEWAY_TOKEN.variables[0]
    holders = (name for name in _TOKEN_VARIABLES if os.environ.get(name, "").split() == tokens)
    return next(holders, GATEWAY_TOKEN.flag)


def _urls_by_name(addresses: Sequence[str]) -> dict[str, str]:
    urls: dict[str, str] = {}
    for address in addresses:
        match = _NAMED_URL.fullmatch(address)
        if match is None:
            raise OptionError(GATEWAY, "write it like ws://127.0.0.1:18789 or NAME=wss://HOST.")
        name = match[1] or DEFAULT_NAME
        if name in urls:
            raise OptionError(GATEWAY, f"two are named {name!r}. Name each: NAME=URL.")
        urls[name] = match[2]
    return urls
