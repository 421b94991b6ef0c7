"""Checks the size and the access of every request and WebSocket, strips the path prefix, and adds headers."""

from collections.abc import Callable
from email.utils import formatdate
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders, QueryParams
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runfall.api.access import Access
from runfall.api.errors import ApiError
from runfall.api.refusal_page import refusal_page, wants_page

MAX_URL_BYTES = 8 * 1024
MAX_HEADER_BYTES = 32 * 1024
MAX_BODY_BYTES = 8 * 1024
COOKIE_SECONDS = 365 * 24 * 3600
PAGE_PATHS = ("/", "/index.html")

CONTENT_SECURITY_POLICY = "; ".join(
    [
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        "font-src 'self'",
        "img-src 'self' data:",
        "connect-src 'self'",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
        "trusted-types 'none'",
    ]
)
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, access: Access, serves: Callable[[Scope], bool]) -> None:
        """`serves` says whether `app` has a route or a file at a request's path."""
        self._serves = serves
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        try:
            app = self._admit(request)
        except ApiError as refusal:
            app = refusal_page(request, refusal) if wants_page(request) else refusal.response()
        await app(scope, receive, _with_headers(send) if scope["type"] == "http" else send)

    def _admit(self, request: HTTPConnection) -> ASGIApp:
        _check_size(request)
        self._check_site(request)
        scope, prefix = request.scope, self._access.prefix
        is_http = scope["type"] == "http"
        # A proxy may have stripped the prefix already, and our own paths may begin like it: /monitor/view.js.
        if prefix and f"{scope['path']}/".startswith(f"{prefix}/") and not self._serves(scope):
            if is_http and scope["path"] == prefix:  # the page's relative URLs need the slash
                return RedirectResponse(f"{prefix}/?{scope['query_string'].decode('latin-1')}".rstrip("?"))
            scope["path"] = scope["path"].removeprefix(prefix)
        if self._access.token is None or scope["path"] == "/healthz":
            return self._app
        self._check_token(request)
        if is_http and scope["path"] in PAGE_PATHS and "token" in request.query_params:
            return self._exchange_token_for_cookie(request)
        return self._app

    def _check_site(self, request: HTTPConnection) -> None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._access.allows_host(host):
            raise ApiError(
                403,
                "forbidden_host",
                f"The Host {host!r} is not allowed. If it is yours, start runfall with --allow-host NAME, "
                "or, behind a proxy, with --public-url URL.",
            )
        if origin is not None and not self._access.allows_origin(origin, host):
            raise ApiError(
                403,
                "forbidden_origin",
                f"The Origin {origin!r} is not allowed. If a proxy serves the page there, "
                "start runfall with --public-url URL, or have the proxy pass on the Host header.",
            )

    def _check_token(self, request: HTTPConnection) -> None:
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        as_typed = QueryParams(request.scope["query_string"].replace(b"+", b"%2B"))  # "+" is not a space
        if not (
            (scheme.lower() == "bearer" and self._access.is_token(credentials.strip()))
            or self._access.is_token(request.query_params.get("token", ""))
            or self._access.is_token(as_typed.get("token", ""))
            or self._access.is_cookie(request.cookies.get(self._access.cookie_name, ""))
        ):
            raise ApiError(
                401,
                "unauthorized",
                "The token is missing or wrong. Open the URL that runfall printed when it started, "
                "add ?token=TOKEN to this one, or send the header 'Authorization: Bearer TOKEN'.",
                {"WWW-Authenticate": 'Bearer realm="runfall"'},
            )

    def _exchange_token_for_cookie(self, request: HTTPConnection) -> Response:
        """Take the token out of the address bar. The browser keeps the fragment across the redirect."""
        rest = urlencode([item for item in request.query_params.multi_items() if item[0] != "token"])
        response = RedirectResponse(f"./?{rest}" if rest else "./", 303)
        response.set_cookie(
            self._access.cookie_name,
            self._access.cookie_value,
            max_age=COOKIE_SECONDS,
            path=None,  # the page's folder as the browser sees it, under whatever prefix
            secure=(self._access.public_url or "").startswith("https:"),
            httponly=True,
            samesite="lax",  # "strict" would lock out a link in a notification; no GET changes anything
        )
        return response


def _check_size(request: HTTPConnection) -> None:
    scope, headers = request.scope, request.headers
    if len(scope["raw_path"]) + len(scope["query_string"]) > MAX_URL_BYTES:
        raise ApiError(414, "too_large", f"A URL may have at most {MAX_URL_BYTES:,} bytes.")
    if sum(len(name) + len(value) for name, value in headers.raw) > MAX_HEADER_BYTES:
        raise ApiError(431, "too_large", f"The headers may have at most {MAX_HEADER_BYTES:,} bytes.")
    if int(headers.get("content-length", "0")) > MAX_BODY_BYTES or "transfer-encoding" in headers:
        message = f"runfall reads no request body, and refuses one past {MAX_BODY_BYTES:,} bytes."
        raise ApiError(413, "too_large", message, {"Connection": "close"})


def _with_headers(send: Send) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in HEADERS.items():
                headers.setdefault(name, value)
            headers["Date"] = formatdate(usegmt=True)
        await send(message)

    return send_with_headers
