"""Lists the routes, and builds the ASGI application. A new route goes into a module's `ENDPOINTS`."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Mount, WebSocketRoute
from starlette.types import ASGIApp, Scope
from starlette.websockets import WebSocket

from runfall.api import (
    actions,
    changes,
    chat,
    export,
    insights,
    messages,
    openapi,
    rendering,
    runs,
    search,
    sessions,
    status,
)
from runfall.api.access import Access
from runfall.api.backend import Backend
from runfall.api.errors import ApiError, not_found
from runfall.api.metrics import Metrics, metrics_endpoint
from runfall.api.page import Page
from runfall.api.security import SecurityMiddleware
from runfall.api.websocket import websocket_routes
from runfall.feed import Feed
from runfall.store import CorruptionError

ENDPOINTS = [
    *status.ENDPOINTS,
    *sessions.ENDPOINTS,
    *actions.ENDPOINTS,
    *runs.ENDPOINTS,
    *changes.ENDPOINTS,
    *messages.ENDPOINTS,
    *chat.ENDPOINTS,
    *rendering.ENDPOINTS,
    *search.ENDPOINTS,
    *insights.ENDPOINTS,
    *export.ENDPOINTS,
]


def create_app(
    backend: Backend, feed: Feed, metrics: Metrics, access: Access, max_subscribers: int
) -> ASGIApp:
    endpoints = [*ENDPOINTS, metrics_endpoint(feed, metrics)]
    routes = [
        *(endpoint.route(backend) for endpoint in (*endpoints, *openapi.describe(endpoints))),
        *websocket_routes(feed, lambda: status.status_of(backend.ingester), max_subscribers),
    ]
    page = Page()

    def serves(scope: Scope) -> bool:
        return any(route.matches(scope)[0] != Match.NONE for route in routes) or page.has_file(scope["path"])

    fallbacks = [WebSocketRoute("/{path:path}", _no_such_socket), Mount("/", page)]
    handlers = dict.fromkeys((ApiError, CorruptionError, HTTPException, Exception), _error_response)
    app = Starlette(routes=[*routes, *fallbacks], exception_handlers=handlers)
    return SecurityMiddleware(app, access, serves)


async def _no_such_socket(socket: WebSocket) -> None:
    await socket.send_denial_response(not_found("WebSocket at", socket.scope["path"]).response())


async def _error_response(request: Request, error: Exception) -> Response:
    match error:
        case ApiError():
            return error.response()
        case CorruptionError():
            message = f"The store is damaged ({error.cause}). /api/status says what becomes of it."
            return ApiError(503, "store_damaged", message, {"Retry-After": "1"}).response()
        case HTTPException(status_code=405):
            message = f"There is no {request.method} route here. /api/openapi.json lists the routes."
            allowed = (error.headers or {}).get("Allow", "GET, HEAD")
            return ApiError(405, "method_not_allowed", message, {"Allow": allowed}).response()
        case HTTPException():
            message = f"There is nothing at {request.scope['path']!r}. /api/openapi.json lists the routes."
            return ApiError(404, "not_found", message).response()
    return ApiError(500, "internal", "runfall failed to answer. Its log has the cause.").response()
