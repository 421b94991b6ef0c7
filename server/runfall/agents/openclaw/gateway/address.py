"""A gateway's address, kept apart from the secrets that a pasted URL may hold."""

from dataclasses import dataclass, field
from urllib.parse import parse_qs, unquote, urlsplit, urlunsplit

from runfall.text import printable_line

_QUOTED_CHARS = 500


@dataclass(frozen=True, slots=True)
class Address:
    shown: str
    url: str = field(repr=False)  # includes any credentials for a proxy in front of the gateway
    token: str | None = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    def censor(self, text: str) -> str:
        """Make text from a server or a library safe to show: one short line, without secrets."""
        text = text.replace(self.url, self.shown)
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return printable_line(text[:_QUOTED_CHARS])


def parse_address(url: str, token: str | None) -> Address:
    """Parse a gateway's URL. A token in it overrides `token`, which may be meant for other gateways."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("ws", "wss") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("A gateway's URL looks like ws://127.0.0.1:18789 or wss://gateway.example.com.")
    own_tokens = parse_qs(f"{parts.query}&{parts.fragment}").get("token", [])
    token = own_tokens[0] if own_tokens else (token or "").strip() or None
    query = "&".join(pair for pair in parts.query.split("&") if not pair.startswith("token="))
    secrets = {token, unquote(parts.password or ""), parts.password, query, *own_tokens}
    return Address(
        shown=urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", "")),
        url=urlunsplit((parts.scheme, parts.netloc, parts.path, query, "")),
        token=token,
        secrets=tuple(sorted(filter(None, secrets), key=len, reverse=True)),
    )
