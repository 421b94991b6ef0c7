"""Gives each source one line on the terminal when it falls into trouble, or deeper into it."""

import logging
from collections.abc import Iterable

from runfall.source import SourceState, SourceStatus
from runfall.text import printable_line

log = logging.getLogger(__name__)


class Crier:
    def __init__(self) -> None:
        self._told: dict[str, SourceState] = {}

    def tell(self, sources: Iterable[SourceStatus]) -> None:
        for source in sources:
            told = self._told.get(source.name)
            if source.state == "ok":
                self._told.pop(source.name, None)
            elif source.state in ("warning", "error") and told not in (source.state, "error"):
                self._told[source.name] = source.state
                log.warning(printable_line(_line(source)))


def _line(source: SourceStatus) -> str:
    if source.fix is None and source.problems:  # then its detail tells only what goes well
        return f"{source.location}: {source.problems[0].cause} {source.problems[0].fix}"
    return f"{source.location}: {source.detail} {source.fix or ''}".rstrip()
