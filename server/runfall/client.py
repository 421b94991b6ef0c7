"""Asks a running runfall over HTTP.

A status bar runs this every few seconds, and importing `http.client` takes longer than starting Python. So
it speaks HTTP/1.0 on a socket, where the answer simply ends with the connection.
"""

import json
import socket
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from runfall.text import printable_line

DEFAULT_URL = "http://127.0.0.1:8417"
TIMEOUT_SECONDS = 15

TYPE_CHECKING = False  # `typing` is slow to import too
if TYPE_CHECKING:
    from typing import Any


class ClientError(Exception):
    """The request failed. The message names the cause and the fix, and `code` is the API's, if any."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(printable_line(message))
        self.code = code


class NotRunningError(ClientError):
    """Nothing answers at the address."""


class Client:
    def __init__(self, url: str, token: str | None = None, timeout: float = TIMEOUT_SECONDS) -> None:
        """`url` is the page's or the WebSocket's, and may hold the token."""
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            scheme = {"ws": "http", "wss": "https"}.get(parts.scheme, parts.scheme)
            is_valid = scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise ClientError(f"That is no address of a runfall. Give --url one like {DEFAULT_URL}.")
        self._is_secure = scheme == "https"
        self._address = (parts.hostname or "", parts.port or (443 if self._is_secure else 80))
        self._host = parts.netloc.rpartition("@")[2]
        self._prefix = parts.path.rstrip("/").removesuffix("/ws")
        self._timeout = timeout
        self.url = f"{scheme}://{self._host}{self._prefix}"
        self.socket_url = (
            f"{scheme.replace('http', 'ws')}://{parts.netloc}{self._prefix}/ws"  # with any password
        )
        self.token = token or dict(parse_qsl(parts.query)).get("token")
        if self.token and not self.token.isprintable():
            raise ClientError("The token has a line break or another control character. Copy it again.")

    def get(self, path: str, **query: str) -> "Any":
        return self._request("GET", f"{quote(path)}?{urlencode(query, errors='replace')}")

    def post(self, path: str) -> "Any":
        return self._request("POST", quote(path))

    def refusal(self, status: int, body: bytes) -> ClientError:
        """Words an answer that is not the one that was asked for."""
        if status == 401:
            advice = "Give it with --token, or give --url the URL that runfall printed."
            return ClientError(f"{self.url} needs its token. {advice}", "unauthorized")
        try:
            fault = json.loads(body)["error"]
            return ClientError(fault["message"], fault["code"])
        except (ValueError, KeyError, TypeError):
            kind = NotRunningError if status >= 500 else ClientError  # a proxy with nothing behind it
            return kind(f"{self.url} answered {status}. Is that runfall? Name it with --url.")

    def _request(self, method: str, target: str) -> "Any":
        lines = [f"{method} {self._prefix}{target} HTTP/1.0", f"Host: {self._host}", "Content-Length: 0"]
        if self.token:
            lines.append(f"Authorization: Bearer {self.token}")
        try:
            answer = self._exchange("\r\n".join([*lines, "", ""]).encode())
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            advice = "Start it with `runfall`, or name it with --url."
            raise NotRunningError(f"No runfall is running at {self.url} ({cause}). {advice}") from None
        head, _, body = answer.partition(b"\r\n\r\n")
        code = head.partition(b" ")[2][:3]
        status = int(code) if code.isdigit() else 0
        try:
            if status == 200:
                return json.loads(body)
        except ValueError:
            pass
        raise self.refusal(status, body)

    def _exchange(self, request: bytes) -> bytes:
        connection = socket.create_connection(self._address, self._timeout)
        if self._is_secure:
            import ssl

            connection = ssl.create_default_context().wrap_socket(
                connection, server_hostname=self._address[0]
            )
        with connection, connection.makefile("rb") as answer:
            connection.sendall(request)
            if not answer.peek(1):
                raise ConnectionError("it closed the connection")
            return answer.read()
