"""Access control: the rules on `Host`, `Origin` and the token."""

import hmac
import ipaddress
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, kw_only=True)
class Access:
    token: str | None = None
    public_url: str | None = None
    hosts: frozenset[str] = frozenset()  # names besides loopback's and the public URL's
    any_address: bool = False  # allow any IP as Host: off loopback, we cannot know all our addresses

    @cached_property
    def prefix(self) -> str:
        return urlsplit(self.public_url or "").path.rstrip("/")

    def allows_host(self, header: str) -> bool:
        """Guards against DNS rebinding, which needs a name. Ports are ignored, as tunnels change them."""
        parsed = _parse_origin(f"http://{header}")
        if parsed is None:
            return False
        name = parsed[1]
        public = _parse_origin(self.public_url or "")
        return (
            is_loopback(name)
            or name in self.hosts
            or (public is not None and name == public[1])
            or (self.any_address and _address(name) is not None)
        )

    def allows_origin(self, origin: str, host: str) -> bool:
        """Allows only our own page's origin. Another port of this machine counts as another site."""
        parsed = _parse_origin(origin)
        if parsed is None:
            return False
        scheme, name, port = parsed
        own = _parse_origin(f"{scheme}://{host}")
        if parsed in (own, _parse_origin(self.public_url or "")):
            return True
        return own is not None and port == own[2] and is_loopback(name) and is_loopback(own[1])

    def is_token(self, offered: str) -> bool:
        return self.token is not None and _same(offered, self.token)

    def is_cookie(self, offered: str) -> bool:
        return _same(offered, self.cookie_value)

    @cached_property
    def cookie_name(self) -> str:
        """Browsers share cookies between a host's ports, so each token has a name of its own."""
        return f"runfall_{self._derive('name')[:8]}"

    @cached_property
    def cookie_value(self) -> str:
        return self._derive("value")

    def _derive(self, purpose: str) -> str:
        return hmac.new((self.token or "").encode(), purpose.encode(), "sha256").hexdigest()


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" if address is None else address.is_loopback


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _parse_origin(url: str) -> tuple[str, str, int] | None:
    """A URL's scheme, host and port, if it is a plain web address."""
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    if parts.scheme not in DEFAULT_PORTS or not parts.hostname or "@" in parts.netloc:
        return None
    return parts.scheme, parts.hostname, port or DEFAULT_PORTS[parts.scheme]


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())
