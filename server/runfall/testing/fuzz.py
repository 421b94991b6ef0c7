"""Seeded damage to real records, for any decoder. RUNFALL_FUZZ_EXAMPLES sets the length of a run."""

import copy
import json
import os
import random
from collections.abc import Iterable, Iterator
from typing import Any

ODD_VALUES: tuple[Any, ...] = (
    *(None, True, False, 0, -1, 1.5, 2**53, 2**64, 10**30, -(10**30), 1e308, float("nan")),
    *("", " ", "0", "\0", "\ud83d", "<", "é" * 3000, "0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999Z"),
    *([], [None], [[]], [{}], ["text"], {}, {"type": None}, {"type": "text"}, {"": {}}),
)
ODD_BYTES = (b"", b"\0" * 9, b"\xff\xfe", b"\xef\xbb\xbf", b"\r\n", b"\n", b'{"', b"}", b"\\", b"[" * 2000)


def seeds(quick: int) -> range:
    """The seeds to run: `quick` of them, unless the environment asks for another number."""
    return range(int(os.environ.get("RUNFALL_FUZZ_EXAMPLES", quick)))


def mangled_records(records: Iterable[Any], seed: int, rate: float = 0.2) -> list[Any]:
    """A copy of parsed JSON records in which some are dropped, repeated or moved, or have a value changed."""
    rng = random.Random(seed)
    records = copy.deepcopy(list(records))
    slots = [slot for record in records for slot in _slots(record)]
    values_by_key: dict[str | int, list[Any]] = {}
    for holder, key in slots:
        values_by_key.setdefault(key, []).append(holder[key])
    for holder, key in rng.sample(slots, min(len(slots), round(len(records) * rate * 3))):
        roll = rng.random()
        if roll < 0.2 and isinstance(holder, dict):
            del holder[key]
        else:  # another record's value for the same field makes ids collide and times jump
            holder[key] = copy.deepcopy(rng.choice(values_by_key[key] if roll < 0.6 else ODD_VALUES))
    for _ in range(round(len(records) * rate / 4)):
        record = records.pop(rng.randrange(len(records)))
        for _ in range(rng.randrange(3)):
            records.insert(rng.randint(0, len(records)), record)
    return records


def mangled_lines(data: bytes, seed: int, rate: float = 0.2) -> bytes:
    """A valid JSON Lines file with its records mangled, and a few of its bytes damaged too."""
    records = mangled_records([json.loads(line) for line in data.split(b"\n") if line], seed, rate)
    damaged = bytearray("".join(json.dumps(record) + "\n" for record in records).encode())
    rng = random.Random(seed)
    for _ in range(rng.randrange(4)):
        start = rng.randint(0, len(damaged))
        damaged[start : start + rng.choice((0, 1, 200))] = rng.choice(ODD_BYTES)
    return bytes(damaged)


def _slots(value: Any) -> Iterator[tuple[Any, str | int]]:
    """Every value nested in `value`, as its container and its key there."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _slots(value[key])
