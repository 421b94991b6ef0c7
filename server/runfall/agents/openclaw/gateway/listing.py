"""`sessions.list`: every session that a gateway will list, archived ones too."""

from typing import Any

from runfall.agents.fields import Json, as_list
from runfall.agents.openclaw.gateway.connection import Connection
from runfall.agents.openclaw.gateway.failures import RequestError

# A gateway refuses a filter that it does not know. Each entry is the requests of one whole listing.
_FILTERS: tuple[tuple[Json, ...], ...] = (
    ({"includeGlobal": True, "archived": "all"},),
    ({"includeGlobal": True, "archived": True}, {"includeGlobal": True}),
    ({"includeGlobal": True},),
)


class SessionList:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._filters = list(_FILTERS)  # those that the gateway has not refused

    async def fetch(self) -> list[Any]:
        while True:
            try:
                return [row for each in self._filters[0] for row in await self._pages(each)]
            except RequestError as refused:
                if refused.error.get("code") != "INVALID_REQUEST" or len(self._filters) == 1:
                    raise
                del self._filters[0]

    async def _pages(self, params: Json) -> list[Any]:
        rows: list[Any] = []
        while True:
            page = await self._connection.request("sessions.list", params)
            rows += as_list(page.get("sessions"))
            offset = page.get("nextOffset")
            if not (page.get("hasMore") and isinstance(offset, int) and offset > params.get("offset", 0)):
                return rows
            params = params | {"offset": offset}
