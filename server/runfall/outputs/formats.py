"""The formats that sessions can be exported in, from the command line and over HTTP."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence

from runfall.model import Session
from runfall.outputs.json_export import json_export
from runfall.outputs.perfetto import perfetto_trace

FORMATS: dict[str, Callable[[sqlite3.Connection, Sequence[Session]], Iterator[bytes]]] = {
    "json": json_export,
    "perfetto": perfetto_trace,
}
