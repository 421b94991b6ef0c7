"""Reads the new lines of a growing JSON Lines file, plain or compressed."""

import os
import zlib
from collections.abc import Callable
from functools import cached_property
from io import BufferedReader
from pathlib import Path
from typing import Any

import msgspec

from runfall.events import Event
from runfall.files import open_shared
from runfall.tail import skips
from runfall.tail.places import FileOrder
from runfall.tail.reader import NOT_LINES_FORMAT, UNKNOWN_FORMAT, Decoder, Reader, Slice
from runfall.tail.records import MAX_RECORD_BYTES, LimitError, parse_all

SLICE_BYTES = 512 * 1024
_BUFFER_BYTES = 64 * 1024
_SKIP_BYTES = 4 * 2**20  # how much of an oversize line one slice passes over
_EDGE_BYTES = 4096  # kept from each end of an oversize line, and hashed at each end of what was read
_ABANDONED_MS = 60_000  # a half-written line this old is reported

# Adds to an event what its record keeps in another file, and returns the size of that.
Attach = Callable[[Event], int]


class _Position(msgspec.Struct, omit_defaults=True):
    offset: int = 0
    line: int = 0  # how many lines end before `offset`
    fingerprint: tuple[int, ...] = ()
    refused: tuple[bytes, bytes] | None = None  # head and tail so far, while inside an oversize line
    skipped: skips.Skips = {}
    order: FileOrder = msgspec.field(default_factory=FileOrder)
    known: bool | None = None  # whether any record so far was one of this agent's
    form: skips.Reason | None = None  # what the file seems to be instead of JSON Lines


class LineReader(Reader):
    """Resumes after the last whole record, or starts over if the bytes before it have changed."""

    is_portable = True

    def __init__(
        self,
        path: Path,
        new_decoder: Callable[[], Decoder],
        format: str = "JSON Lines",
        attach: Attach | None = None,
    ) -> None:
        self.format = format
        self._path = path
        self._new_decoder = new_decoder
        self._attach = attach
        self._attached_bytes = 0  # they count toward the size of the slice that is being read
        self._written_ts = 0
        self._from_start = False  # of the slice that is being read

    # Most readers are made only to tell what a file is, so these two wait until they are needed.

    @cached_property
    def _at(self) -> _Position:
        return _Position()

    @cached_property
    def _decoder(self) -> Decoder:
        return self._new_decoder()

    def restore(self, saved: bytes) -> None:
        self._at, state = msgspec.json.decode(saved, type=tuple[_Position, msgspec.Raw])
        self._decoder = msgspec.json.decode(state, type=type(self._decoder))

    def read(self, now: int) -> Slice:
        with open_shared(self._path, _BUFFER_BYTES) as file:
            stat = os.fstat(file.fileno())
            head = file.read(_EDGE_BYTES)
            if self._at.offset and self._at.fingerprint != _fingerprint(file, stat, head, self._at.offset):
                self._start_over()
            file.seek(self._at.offset)
            events, more, unfinished = self._read_from(file)
            if len(head) < min(self._at.offset, _EDGE_BYTES):  # the file has grown meanwhile
                file.seek(0)
                head = file.read(_EDGE_BYTES)
            self._at.fingerprint = _fingerprint(file, stat, head, self._at.offset)
        unread = max(stat.st_size - self._at.offset, 0) if more else 0
        self._written_ts = int(stat.st_mtime * 1000)
        abandoned = unfinished and self.poll(now)
        self.interval_ms = _ABANDONED_MS if unfinished and not abandoned else None
        return self._slice(events, more, unread, "unfinished" if abandoned else None)

    def poll(self, now: int) -> bool:
        return abs(now - self._written_ts) >= _ABANDONED_MS

    def _start_over(self) -> None:
        self._at = _Position()
        self._decoder = self._new_decoder()

    def _slice(self, events: list[Event], more: bool, unread: int, reason: skips.Reason | None) -> Slice:
        problems = skips.problems(self._path, self._at.skipped)
        if reason:
            problems.append(skips.problem(self._path, reason, self._at.line + 1))
        format_name = UNKNOWN_FORMAT if self._at.known is False else self._decoder.format()
        if self._at.form and not self._at.known:
            problems, format_name = [skips.problem(self._path, self._at.form)], NOT_LINES_FORMAT
        saved = msgspec.json.encode((self._at, self._decoder))
        return Slice(
            events=events,
            saved=saved,
            more=more,
            unread_bytes=unread,
            format=format_name,
            problems=problems,
            from_start=self._from_start,
        )

    def _read_from(self, file: BufferedReader) -> tuple[list[Event], bool, bool]:
        """The next events, whether more can be read now, and whether the file ends inside a record."""
        events: list[Event] = []
        self._from_start = not self._at.offset
        if self._from_start:
            self._at.form = skips.saved_form(file.peek(_EDGE_BYTES))
        if self._at.refused:
            self._skip_oversize(file.readline(_SKIP_BYTES), events)
            more = bool(file.peek(1))
            return events, more, not more and self._at.refused is not None
        stop, self._attached_bytes = self._at.offset + SLICE_BYTES, 0
        while self._at.offset + self._attached_bytes < stop:
            line = file.readline(MAX_RECORD_BYTES + 1)
            if len(line) > MAX_RECORD_BYTES:
                skips.count(self._at.skipped, "limit", self._at.line + 1)
                self._at.refused = (line[:_EDGE_BYTES], b"")
                self._skip_oversize(line, events)
                break
            if line.endswith(b"\n"):
                self._take_line(line, events)
            else:
                return events, False, not self._take_unterminated(line, events)
        return events, bool(file.peek(1)), False

    def _take_line(self, line: bytes, events: list[Event]) -> None:
        at = self._at
        at.offset += len(line)
        at.line += 1
        try:
            records, damaged = parse_all(line, self._decoder.record_type)
        except LimitError:
            skips.count(at.skipped, "limit", at.line)
            events += at.order.stamp(self._decoder.refused(line[:_EDGE_BYTES], line[-_EDGE_BYTES:]))
            return
        if damaged:
            skips.count(at.skipped, "damaged", at.line)
        self._decode(records, at.line, events)

    def _decode(self, records: list[Any], line: int, events: list[Event]) -> None:
        at = self._at
        for record in records:
            at.known = at.known or self._decoder.knows(record)
            decoded = at.order.stamp(skips.decode(self._decoder, record, at.skipped, line))
            if self._attach:
                self._attached_bytes += sum(map(self._attach, decoded))
            events += decoded

    def _take_unterminated(self, rest: bytes, events: list[Event]) -> bool:
        """Takes the end of the file if it is all whole records. Otherwise it is still being written."""
        end = rest.rstrip(b"\0 \t\r")
        if not end.endswith(b"}"):
            return not end.removeprefix(b"\xef\xbb\xbf")
        try:
            records, damaged = parse_all(end, self._decoder.record_type)
        except LimitError:
            return False
        if damaged:
            return False
        self._at.offset += len(end)
        self._decode(records, self._at.line + 1, events)
        return True

    def _skip_oversize(self, piece: bytes, events: list[Event]) -> None:
        head, tail = self._at.refused or (b"", b"")
        tail = (tail + piece[-_EDGE_BYTES:])[-_EDGE_BYTES:]
        self._at.offset += len(piece)
        self._at.refused = (head, tail)
        if piece.endswith(b"\n"):
            self._at.refused = None
            self._at.line += 1
            events += self._at.order.stamp(self._decoder.refused(head, tail))


class CompressedLineReader(LineReader):
    """Reads a Zstandard or gzip file of lines, from its start again whenever it changes."""

    is_portable = False
    _file: BufferedReader | None = None

    def read(self, now: int) -> Slice:
        from runfall.tail.unpack import Unpacked

        stat = self._path.stat()
        fingerprint = (stat.st_ino, stat.st_size, stat.st_mtime_ns)
        if self._at.fingerprint != fingerprint:
            self.close()
            self._start_over()
            self._at.fingerprint = fingerprint
        if self._file is None:
            self._unpacked = Unpacked(self._path)
            self._file = BufferedReader(self._unpacked)
            self._behind = self._at.offset
        if self._behind:  # it cannot seek, so after a restart it catches up in slices
            passed = len(self._file.read(min(self._behind, _SKIP_BYTES)))
            self._behind = self._behind - passed if passed else 0
            return self._slice([], True, stat.st_size, None)
        events, more, unfinished = self._read_from(self._file)
        if more:
            return self._slice(events, True, stat.st_size - self._unpacked.packed_offset(), None)
        damaged = self._unpacked.damaged
        self.close()
        return self._slice(
            events, False, 0, "compression" if damaged else "unfinished" if unfinished else None
        )

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None


def line_reader(
    path: Path, new_decoder: Callable[[], Decoder], format: str = "JSON Lines", attach: Attach | None = None
) -> LineReader:
    """The reader that suits the file's name."""
    return (CompressedLineReader if path.name.endswith((".zst", ".gz")) else LineReader)(
        path, new_decoder, format, attach
    )


def _fingerprint(file: BufferedReader, stat: os.stat_result, head: bytes, offset: int) -> tuple[int, ...]:
    """Changes if the file was replaced, or if either end of its first `offset` bytes was rewritten."""
    length = min(offset, _EDGE_BYTES)
    file.seek(offset - length)
    return stat.st_ino, zlib.crc32(head[:length]), zlib.crc32(file.read(length))
