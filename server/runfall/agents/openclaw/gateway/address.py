"""Where a gateway is, kept apart from the secrets that a pasted URL may hold."""

from dataclasses import dataclass, field
from urllib.parse import parse_qs, unquote, urlsplit, urlunsplit

_SCHEMES = {"ws": "ws", "wss": "wss", "http": "ws", "https": "wss"}


@dataclass(frozen=True, slots=True)
class Address:
    shown: str
    url: str = field(repr=False)  # with what a proxy in front of the gateway may ask for
    token: str | None = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    def censor(self, text: str) -> str:
        """`text`, which a server or a library wrote, made safe to show."""
        text = text.replace(self.url, self.shown)
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text


def parse_address(url: str, token: str | None) -> Address:
    """Takes `HOST:PORT` and the dashboard's own link too. A token in that counts if no other is given."""
    try:
        parts = urlsplit(url if "://" in url else f"ws://{url}")
        valid = parts.scheme in _SCHEMES and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("A gateway's URL looks like ws://127.0.0.1:18789 or wss://gateway.example.com.")
    scheme, fields = _SCHEMES[parts.scheme], parse_qs(f"{parts.query}&{parts.fragment}")
    token = (token or "").strip() or fields.get("token", [None])[0]
    query = "&".join(pair for pair in parts.query.split("&") if not pair.startswith("token="))
    secrets = {token, unquote(parts.password or ""), parts.password, query, *fields.get("token", ())}
    return Address(
        shown=urlunsplit((scheme, parts.netloc.rpartition("@")[2], parts.path, "", "")),
        url=urlunsplit((scheme, parts.netloc, parts.path, query, "")),
        token=token,
        secrets=tuple(sorted(filter(None, secrets), key=len, reverse=True)),
    )
