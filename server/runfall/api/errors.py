"""The body of every error response, and the exception that produces one."""

from collections.abc import Mapping

import msgspec
from starlette.responses import Response


class Fault(msgspec.Struct):
    """`code` is for programs. `message` names the cause and, where there is one, the fix."""

    code: str
    message: str


class Failure(msgspec.Struct):
    """The body of every answer whose status is 400 or more."""

    error: Fault


class ApiError(Exception):
    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = headers

    def response(self) -> Response:
        body = msgspec.json.encode(Failure(Fault(self.code, str(self))))
        return Response(body, self.status, self.headers, "application/json")


def bad_request(message: str) -> ApiError:
    return ApiError(400, "bad_request", message)


def not_found(what: str, name: str) -> ApiError:
    return ApiError(404, "not_found", f"There is no {what} {name!r}.")
