"""The checkpoint of one stream. `tail/stream.py` makes it, and `store/checkpoints.py` can erase its text."""

from typing import Self

import msgspec

from runfall.source import Problem, UnknownCount


class Checkpoint(msgspec.Struct, array_like=True, frozen=True, kw_only=True, tag="stream"):
    """Only `saved` and `unknown` hold anything from a transcript. The tag tells it from other checkpoints."""

    signature: bytes = b""  # of the stream when it was read to its end: while that holds, it is not opened
    saved: bytes = b""  # the reader's position and its decoder's state
    problems: tuple[Problem, ...] = ()
    format: str = ""
    reread: bool = False  # a re-read of the stream has not reached its end
    ignored: bool = False  # all of its sessions are forgotten for good, so it is never opened again
    unknown: tuple[UnknownCount, ...] = ()

    @classmethod
    def decode(cls, data: bytes | None) -> Self | None:
        """`None` if `data` is missing, damaged or of another format."""
        try:
            return msgspec.msgpack.decode(data or b"", type=cls)
        except ValueError:
            return None

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)
