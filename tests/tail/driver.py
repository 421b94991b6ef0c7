"""A folder source over real files of numbered records, driven by a clock that the test moves."""

import json
import os
import time

from runfall.events import Said
from runfall.source import Context
from runfall.tail.document import DocumentReader
from runfall.tail.folder import FolderSource
from runfall.tail.lines import line_reader
from runfall.tail.poller import TICK_MS
from runfall.tail.reader import Decoder


class Echo(Decoder):
    """Says each record's `n`, and in `ts` how many records it has seen, which shows its state."""

    seen: int = 0

    def decode(self, record):
        self.seen += 1
        yield Said(session="s", key=str(record["n"]), ts=self.seen, role="user", text=record.get("text", ""))
        if record.get("fail"):
            raise RuntimeError("no such shape")

    def format(self):
        return "long" if self.seen > 100 else ""

    def refused(self, head, tail):
        yield Said(session="s", key="refused", ts=0, role="user", text=(head[:7] + tail[-7:]).decode())


class Layout:
    def enters(self, folder, depth):
        return folder.name != "private"

    def reader(self, file, depth):
        if file.suffix == ".json":
            return DocumentReader(file, Echo)
        return line_reader(file, Echo) if ".jsonl" in file.name else None


class Driver:
    def __init__(self, path, layout=None, *, file_events=False, follow=True, wake=lambda: None):
        self.now = int(time.time() * 1000) // TICK_MS * TICK_MS
        self.checkpoints = {}
        self.source = FolderSource("agent", path, layout or Layout(), file_events=file_events)
        self._options = {"follow": follow, "wake": wake}
        self.restart()

    def restart(self, reread=False):
        self.source.start(Context(checkpoints=dict(self.checkpoints), reread=reread, **self._options))
        return self

    def poll(self, after_ms=TICK_MS):
        self.now += after_ms
        while self.source.poll(self.now) <= self.now:
            pass

    def read(self):
        batch = self.source.read()
        self.checkpoints.update(batch.checkpoints)
        self.checkpoints = {key: value for key, value in self.checkpoints.items() if value is not None}
        return batch

    def batches(self, after_ms=TICK_MS):
        self.poll(after_ms)
        return [self.read() for _ in iter(self.source.pending, None)]

    def events(self, after_ms=TICK_MS):
        return [event for batch in self.batches(after_ms) for event in batch.events]

    def keys(self, after_ms=TICK_MS):
        """The `n` of what one tick finds."""
        return [int(event.key) for event in self.events(after_ms)]

    def keys_within(self, ticks):
        return [key for _ in range(ticks) for key in self.keys()]


def records(*numbers, **fields):
    return b"".join(json.dumps({"n": n, **fields}).encode() + b"\n" for n in numbers)


def append(path, data, age_s=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(data)
    if age_s is not None:
        os.utime(path, (time.time() - age_s,) * 2)
    return path
