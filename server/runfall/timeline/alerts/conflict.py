from collections.abc import Iterator

from msgspec.structs import replace

from runfall.model import Alert
from runfall.timeline.alerts.rule import Rule
from runfall.timeline.writes import WINDOW_MS

NAMED_FILES = 3


class Conflict(Rule):
    """Another session, at work at the same time, wrote a file that this one wrote too.

    Each of the two has one alert for all such files, so that a shared folder is not a flood.
    """

    kind = "conflict"

    def find(self) -> Iterator[Alert]:
        cache, session = self.cache, self.session
        for other_id, overlap in session.facts.overlaps.items():
            other = cache.session(other_id)
            if not (other and other.row) or self.has_come(overlap.last_ts + WINDOW_MS):
                continue
            if other in self.evidence.lineage or session in cache.lineage(other):  # linked only since
                continue
            count = len(overlap.paths)
            files = ", ".join(overlap.paths[:NAMED_FILES]) + (", …" if count > NAMED_FILES else "")
            same = "file" if count == 1 else f"{count} files"
            name = other.row.title or other.row.native_id
            text = f"Another session wrote the same {same}: {files}, also written by “{name}”"
            call = cache.call_row(session, overlap.call_id)
            alert = self.alert(f"{other_id} {overlap.first_ts}", call, text, overlap.first_ts)
            yield replace(alert, other_session_id=other_id)
