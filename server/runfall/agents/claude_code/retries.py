"""Notices requests to the model that fail and are tried again.

Older releases, and print mode, write an `api_error` for each. The terminal writes none, but the same request
then appears again with no reply between.
"""

from collections.abc import Iterator

from msgspec import Struct

from runfall.agents.claude_code.records import Line
from runfall.agents.fields import as_count, as_text, member
from runfall.agents.kit import Spot
from runfall.events import RequestFailed


class Retries(Struct, omit_defaults=True):
    unanswered: str = ""  # the digest of the latest request, until its reply or its error
    failures: int = 0

    def answered(self) -> None:
        self.unanswered, self.failures = "", 0

    def requested(self, spot: Spot, line: Line) -> Iterator[RequestFailed]:
        request = as_text(line.request_digest)[:16]
        if request and request == self.unanswered:
            self.failures += 1
            yield RequestFailed(**spot, attempt=self.failures)
        elif self.unanswered:
            self.failures = 0
        self.unanswered = request

    def failed(self, spot: Spot, line: Line) -> RequestFailed:
        self.unanswered, self.failures = "", as_count(line.retry_attempt) or self.failures + 1
        delay = line.retry_in_ms
        retry_ts = spot["ts"] + round(delay) if type(delay) in (int, float) and 0 <= delay < 1e9 else None
        message = as_text(member(member(member(line.error, "error"), "error"), "message"))
        cause = ": ".join(filter(None, (error_name(line), message)))
        return RequestFailed(**spot, attempt=self.failures, cause=cause, retry_ts=retry_ts)


def error_name(line: Line) -> str:
    status = as_count(member(line.error, "status"))
    return f"API error {status}" if status else "The API did not answer"
