"""Reads a collector's answer as the OTLP specification says: taken, taken in part, refused, or try again."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPResponse

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service

from runfall.masking import mask_secrets
from runfall.text import printable_line

MAX_BYTES = 64 * 1024
REASON_CHARS = 300
MAX_DELAY_SECONDS = 3_600

_BUSY = (
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)
# The specification says to drop the trace. But these mean a wrong URL or header, which would drop every one.
_MISDIRECTED = (
    HTTPStatus.UNAUTHORIZED,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.NOT_FOUND,
    HTTPStatus.METHOD_NOT_ALLOWED,
)


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    rejected_spans: int
    reason: str  # in the collector's words, made safe to show
    delay_seconds: float

    @classmethod
    def read(cls, response: HTTPResponse, secrets: Iterable[str]) -> "Answer":
        """`secrets` are taken out of the reason, as a collector may quote a header that it refused."""
        rejected_spans, reason = _details(response, response.read(MAX_BYTES))
        for secret in (word for each in secrets for word in each.split()[-1:]):
            reason = reason.replace(secret, "…")
        reason = printable_line(mask_secrets(reason.strip())[:REASON_CHARS])
        return cls(response.status, rejected_spans, reason, _delay(response.getheader("Retry-After", "")))

    @property
    def is_accepted(self) -> bool:
        return HTTPStatus.OK <= self.status < HTTPStatus.MULTIPLE_CHOICES

    @property
    def is_busy(self) -> bool:
        return self.status in _BUSY

    @property
    def is_misdirected(self) -> bool:
        return (
            self.status in _MISDIRECTED or HTTPStatus.MULTIPLE_CHOICES <= self.status < HTTPStatus.BAD_REQUEST
        )


def _details(response: HTTPResponse, body: bytes) -> tuple[int, str]:
    if response.headers.get_content_type() != "application/x-protobuf":
        return 0, body.decode(errors="replace")
    with suppress(DecodeError):
        if response.status < HTTPStatus.MULTIPLE_CHOICES:
            part = service.ExportTraceServiceResponse.FromString(body).partial_success
            return part.rejected_spans, part.error_message
        # An error is a google.rpc.Status, whose message has the same field number as this one's.
        return 0, service.ExportTracePartialSuccess.FromString(body).error_message
    return 0, ""


def _delay(retry_after: str) -> float:
    """The header holds seconds or a date."""
    with suppress(ValueError, OverflowError):
        is_seconds = retry_after.isdecimal()
        seconds = (
            int(retry_after) if is_seconds else parsedate_to_datetime(retry_after).timestamp() - time.time()
        )
        return max(0, min(seconds, MAX_DELAY_SECONDS))
    return 0
