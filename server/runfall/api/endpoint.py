"""An HTTP route, declared once for both the router and the OpenAPI document."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from runfall.api.backend import Backend
from runfall.api.errors import bad_request

Query = TypeVar("Query", bound=msgspec.Struct)


class Endpoint(msgspec.Struct, frozen=True):
    """A route. Its handler is given the path's parameters by name, and `query` if it declares one.

    A plain handler takes a database connection first, runs off the event loop in one read transaction,
    and returns a `response` or a ready `Response`. An async one takes the `Backend` and returns a `Response`.
    """

    path: str
    handler: Callable[..., Any]
    response: Any  # the type of the JSON body, or a media type
    query: type[msgspec.Struct] | None = None
    method: Literal["GET", "POST"] = "GET"

    def route(self, backend: Backend) -> Route:
        async def answer(request: Request) -> Response:
            arguments = dict(request.path_params)
            if self.query:
                arguments["query"] = parse_query(request.query_params, self.query)
            if inspect.iscoroutinefunction(self.handler):
                response: Response = await self.handler(backend, **arguments)
                return response
            return await backend.answer(lambda db: self.handler(db, **arguments))

        return Route(self.path, answer, methods=[self.method])


def parse_query(parameters: Mapping[str, str], shape: type[Query]) -> Query:
    """An empty value sets a flag (`?has_calls`). For any other optional parameter, it counts as left out."""
    values: dict[str, str] = {}
    for field in msgspec.structs.fields(shape):
        value = parameters.get(field.encode_name)
        if value == "" and isinstance(field.default, bool):
            value = "true"
        if value or (value == "" and field.required):
            values[field.encode_name] = value
    try:
        return msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        raise bad_request(_describe(error)) from None


def _describe(error: msgspec.ValidationError) -> str:
    if wrong := re.fullmatch(r"(.*) - at `\$\.(\w+)`", str(error), re.DOTALL):
        return f"Bad value for ?{wrong[2]}=. {wrong[1]}. /api/openapi.json lists what it takes."
    return str(error).replace("Object missing required field", "The query needs the parameter") + "."
