"""Where the broker is, and how to log in. It needs no NATS library, so a mistake is found at once."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

DEFAULT_PORT = 4222
_URL_ADVICE = (
    "write it like nats://HOST:4222, tls://USER:PASSWORD@HOST or nats://TOKEN@HOST, with commas between "
    "a cluster's servers. Percent-encode any of @ / ? # , in a password."
)


class Login(NamedTuple):
    user: str | None = None
    password: str | None = None
    token: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Address:
    urls: list[str] = field(repr=False)  # they may hold a password or a token
    creds: Path | None = None
    nkey: Path | None = None
    tls: ssl.SSLContext | None = None
    tls_first: bool = False

    @property
    def servers(self) -> list[str]:
        return [re.sub(r"//.*@", "//", url) for url in self.urls]

    @property
    def location(self) -> str:
        """The servers without their credentials, so safe to show."""
        return ",".join(self.servers)

    @property
    def login(self) -> Login:
        """The first login in the URLs, for all servers. The library would not undo its percent-encoding."""
        for parts in map(urlsplit, self.urls):
            if parts.username and parts.password is None:
                return Login(token=unquote(parts.username))
            if parts.username and parts.password is not None:
                return Login(unquote(parts.username), unquote(parts.password))
        return Login()


def urls_in(text: str) -> list[str]:
    """Parses a comma-separated list. Its `ValueError` quotes nothing, as `text` may hold a password."""
    urls = []
    for nth, each in enumerate(map(str.strip, text.split(","))):
        if nth and "@" in text and "://" not in each:  # the comma may be a password's
            raise ValueError(_URL_ADVICE)
        try:
            parts = urlsplit(each if "://" in each else f"nats://{each}")
            port = parts.port
        except ValueError:
            raise ValueError(_URL_ADVICE) from None
        has_more = parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme not in ("nats", "tls") or not parts.hostname or has_more:
            raise ValueError(_URL_ADVICE)
        urls.append(f"{parts.scheme}://{parts.netloc.rstrip(':')}{'' if port else f':{DEFAULT_PORT}'}")
    return urls


def tls_context(ca: Path | None, cert: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if key and not cert:
        raise ValueError("--nats-key needs --nats-cert.")
    if not (ca or cert):
        return None
    try:
        context = ssl.create_default_context(cafile=ca)
        if cert:
            context.load_cert_chain(cert, key, password="")  # never asks at the terminal
    except OSError:
        raise ValueError(
            "--nats-ca, --nats-cert and --nats-key take PEM files, and the key must be the certificate's, "
            "with no passphrase."
        ) from None
    return context
