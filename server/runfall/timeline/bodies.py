"""Texts and inputs as they are kept: whole, or past the limit their head and tail around a visible mark."""

from collections.abc import Collection
from typing import Any, Self
from zlib import crc32

import msgspec

from runfall.compat import zstd
from runfall.model import OUTPUT_BYTES
from runfall.text import cut_between, last_drawn, printable_line, without_escapes
from runfall.timeline.items import Fingerprint

BODY_LIMIT = 1_000_000
NAME_CHARS = 1000
LINE_CHARS = 200
_SHORTEST_STRING = 2_000

# Without a checksum, most damage to a frame would come out as other text.
_COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}
_compressor = zstd.ZstdCompressor(options=_COMPRESSION)  # creating one costs more than a small frame does


class Body(msgspec.Struct, array_like=True, frozen=True, gc=False):
    content: bytes = b""
    words: str | None = None  # what search should find it by, where that is not the content
    span: tuple[int, int] | None = None  # in place of the content: where that lies in its session's frame


class BodyFrame(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Bodies that are compressed together, as the store keeps them."""

    compressed: bytes
    count: int

    @classmethod
    def of(cls, contents: Collection[bytes]) -> Self:
        return cls(_compressor.compress(b"".join(contents), _compressor.FLUSH_FRAME), len(contents))


def text_body(text: str, limit: int = BODY_LIMIT) -> bytes:
    content = text.encode(errors="replace")
    if len(content) <= limit:
        return content
    return cut_between(content[: limit // 2], len(content) - limit, content[-limit // 2 :]).encode()


def input_body(value: Any, max_bytes: int = BODY_LIMIT) -> bytes:
    """JSON. A huge input has its long strings cut, so that it keeps its shape."""
    content = shortened = msgspec.json.encode(value)
    limit = max_bytes
    while len(shortened) > max_bytes:
        limit //= 2
        if limit < _SHORTEST_STRING:
            return msgspec.json.encode(text_body(content.decode(), max_bytes // 2).decode())
        shortened = msgspec.json.encode(_with_strings_cut(value, limit))
    return shortened


def _with_strings_cut(value: Any, limit: int) -> Any:
    if isinstance(value, str):
        return text_body(value, limit).decode()
    if isinstance(value, dict):
        return {key: _with_strings_cut(item, limit) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_strings_cut(item, limit) for item in value]
    return value


def output_tail(text: str) -> bytes:
    """The last `OUTPUT_BYTES`, with each line as a terminal would show it by now."""
    tail = last_drawn(text[-OUTPUT_BYTES:]).encode(errors="replace")[-OUTPUT_BYTES:]
    return tail.decode(errors="ignore").encode()


def last_line(output: bytes) -> str | None:
    """The last line that shows anything, without colours or control characters."""
    lines = (without_escapes(line).strip() for line in reversed(output.decode().split("\n")))
    line = next(filter(None, lines), None)
    return line and printable_line(one_line(line, LINE_CHARS))


def fingerprint(content: bytes) -> Fingerprint:
    return Fingerprint(len(content), crc32(content))


def name(text: str) -> str:
    """An id, a name or a path stands in every list, so it is bounded, whatever a record says."""
    return text[:NAME_CHARS]


def one_line(text: str, limit: int) -> str:
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
