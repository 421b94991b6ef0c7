"""Checks what a source returns, since a wrong value would fail later in code that all sources share."""

from collections.abc import Mapping, Sequence

import msgspec

from runfall.source import Batch, SourceStatus


class ReturnValueError(TypeError):
    """A source broke the `Source` protocol. The message quotes no value, so it is safe to show."""


def checked_time(value: object, method: str) -> int:
    if not isinstance(value, int | float):
        raise ReturnValueError(f"Source.{method} must return a time in milliseconds")
    return int(value)


def checked_batch(batch: object) -> Batch:
    """Checks all but the events themselves, which the fold refuses one by one."""
    if not isinstance(batch, Batch):
        raise ReturnValueError("Source.read must return a Batch")
    if not isinstance(batch.events, Sequence):
        raise ReturnValueError("Batch.events must be a list")
    if not isinstance(batch.agent, str) or not isinstance(batch.stream, str):
        raise ReturnValueError("Batch.agent and Batch.stream must be text")
    if not isinstance(batch.checkpoints, Mapping) or not all(
        isinstance(key, str) and isinstance(value, bytes | None) for key, value in batch.checkpoints.items()
    ):
        raise ReturnValueError("Batch.checkpoints must map text to bytes or None")
    return batch


def checked_status(status: object) -> SourceStatus:
    """Returns a copy, which the caller may change."""
    try:
        return msgspec.convert(msgspec.to_builtins(status), SourceStatus)
    except (TypeError, msgspec.ValidationError):
        raise ReturnValueError(
            "Source.status must return a SourceStatus with fields of the right types"
        ) from None
