"""A gateway's address, kept apart from the secrets that a pasted URL may hold."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qs, unquote, urlsplit, urlunsplit

from runfall.text import printable_line

_QUOTED_CHARS = 500
_SECRET_NAMES = ("token", "password")
_SHA256 = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True, slots=True)
class Address:
    shown: str
    url: str = field(repr=False)  # includes any credentials for a proxy in front of the gateway
    token: str | None = field(repr=False)  # or the password: a gateway takes either in the same way
    token_setting: str  # where the person gave it
    fingerprint: str | None  # the SHA-256 of the one certificate to accept, in hex
    secrets: tuple[str, ...] = field(repr=False)

    def censor(self, text: str) -> str:
        """Make text from a server or a library safe to show: one short line, without secrets."""
        text = text.replace(self.url, self.shown)
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return printable_line(text[:_QUOTED_CHARS])


def parse_address(url: str, token: str | None, token_setting: str = "--gateway-token") -> Address:
    """Parse a gateway's URL. A token in it overrides `token`, which may be meant for other gateways."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("ws", "wss") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("A gateway's URL looks like ws://127.0.0.1:18789 or wss://gateway.example.com.")
    settings = parse_qs(f"{parts.query}&{parts.fragment}".replace("+", "%2B"), keep_blank_values=True)
    own_tokens = [each for name in _SECRET_NAMES for each in settings.get(name, ()) if each]
    token = own_tokens[0] if own_tokens else (token or "").strip() or None
    pairs = parts.query.split("&")
    query = "&".join(pair for pair in pairs if pair.partition("=")[0] not in (*_SECRET_NAMES, "fingerprint"))
    secrets = {token, unquote(parts.password or ""), parts.password, query, *own_tokens}
    return Address(
        shown=urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", "")),
        url=urlunsplit((parts.scheme, parts.netloc, parts.path, query, "")),
        token=token,
        token_setting="the gateway's URL" if own_tokens else token_setting,
        fingerprint=_fingerprint(settings["fingerprint"][0], parts.scheme)
        if "fingerprint" in settings
        else None,
        secrets=tuple(sorted(filter(None, secrets), key=len, reverse=True)),
    )


def _fingerprint(text: str, scheme: str) -> str:
    digest = text.lower().removeprefix("sha256:").replace(":", "")
    if not _SHA256.fullmatch(digest):
        raise ValueError("#fingerprint= takes the SHA-256 of the gateway's certificate: 64 hex digits.")
    if scheme != "wss":
        raise ValueError("#fingerprint= needs a wss:// URL, as ws:// has no certificate.")
    return digest
