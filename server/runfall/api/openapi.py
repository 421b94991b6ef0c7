"""The OpenAPI document and the JSON Schema, made from the types that the answers are encoded from."""

import inspect
import re
from collections.abc import Sequence
from typing import Any

import msgspec
from starlette.responses import Response

from runfall import __version__
from runfall.api.backend import Backend, as_response
from runfall.api.endpoint import Endpoint
from runfall.api.errors import Failure
from runfall.api.status import Status
from runfall.api.websocket import SubscriptionQuery
from runfall.feed import Frame

Json = dict[str, Any]

COMPONENT = "#/components/schemas/{name}"


class FrameWithStatus(Frame, kw_only=True):
    """What a subscriber is sent. `status` is there only with `?status=1`, and only when it has changed."""

    status: Status | msgspec.UnsetType = msgspec.UNSET


def describe(endpoints: Sequence[Endpoint]) -> list[Endpoint]:
    """Returns the routes that serve the two documents, which cover `endpoints` and these routes."""

    async def get_openapi(backend: Backend) -> Response:
        """This document."""
        return await backend.answer(lambda _: document([*endpoints, *own]))

    async def get_schema(backend: Backend) -> Response:
        """The JSON Schema of a WebSocket frame. Its `$defs` hold every row."""
        dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        return as_response(dialect | msgspec.json.schema(FrameWithStatus))

    own = [
        Endpoint("/api/openapi.json", get_openapi, "application/json"),
        Endpoint("/api/schema.json", get_schema, "application/json"),
    ]
    return own


def document(endpoints: Sequence[Endpoint]) -> Json:
    types = [Failure, FrameWithStatus, *(e.response for e in endpoints if not isinstance(e.response, str))]
    references, schemas = msgspec.json.schema_components(types, ref_template=COMPONENT)
    content = {
        type: {"application/json": {"schema": ref}} for type, ref in zip(types, references, strict=True)
    }
    refusal = {"description": "A refusal or a failure.", "content": content[Failure]}
    paths: Json = {}
    for endpoint in endpoints:
        path = re.sub(r":\w+}", "}", endpoint.path)
        answer = {
            "description": "The answer.",
            "content": content.get(endpoint.response, {endpoint.response: {}}),
        }
        paths[path] = {
            endpoint.method.lower(): {
                "operationId": endpoint.handler.__name__,
                "summary": inspect.getdoc(endpoint.handler),
                "parameters": _parameters(path, endpoint.query),
                "responses": {"200": answer, "default": refusal},
            }
        }
    frames = {"description": "A WebSocket of these frames.", "content": content[FrameWithStatus]}
    paths["/ws"] = {
        "get": {
            "operationId": "subscribe",
            "summary": "A snapshot, and then deltas.",
            "parameters": _parameters("/ws", SubscriptionQuery),
            "responses": {"101": frames, "default": refusal},
        }
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "runfall", "version": __version__},
        "servers": [{"url": ".."}],  # relative to this document, so it holds under any prefix
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _parameters(path: str, query: type[msgspec.Struct] | None) -> list[Json]:
    parameters: list[Json] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", path)
    ]
    if query:
        shape = msgspec.json.schema(query)["$defs"][query.__name__]
        parameters += [
            {"name": name, "in": "query", "required": name in shape["required"], "schema": schema}
            for name, schema in shape["properties"].items()
        ]
    return parameters
