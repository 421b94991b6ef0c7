"""Reassembles batches. Early parts are saved as checkpoints, so each message can be acknowledged at once."""

from collections.abc import Mapping

import msgspec

from runfall.relay.wire import BATCH_BYTES, Part

HELD_BYTES = 4 * BATCH_BYTES
HELD_PARTS = 20_000
# A forwarder that is cut off in the middle of a batch sends its rows again in another.
ABANDONED_SECONDS = 3600
_PREFIX = "part/"


class _Held(msgspec.Struct, array_like=True):
    seconds: float  # by the broker's clock
    payload: bytes


class Parts:
    def __init__(self, checkpoints: Mapping[str, bytes], unsaved: dict[str, bytes | None]) -> None:
        """Restores itself from `checkpoints`, and puts each change to them into `unsaved`."""
        saved = {
            key: msgspec.msgpack.decode(state, type=_Held)
            for key, state in checkpoints.items()
            if key.startswith(_PREFIX)
        }
        self._held = dict(sorted(saved.items(), key=lambda item: item[1].seconds))
        self._bytes = sum(len(held.payload) for held in saved.values())
        self._unsaved = unsaved

    def add(self, part: Part, payload: bytes, seconds: float) -> bytes | None:
        """Returns the whole batch if this is its last part and all the others have arrived."""
        self._make_room(seconds)
        if part.number < part.of:
            key = _key(part, part.number)
            self._pop(key)
            self._held[key] = _Held(seconds, payload)
            self._bytes += len(payload)
            self._unsaved[key] = msgspec.msgpack.encode(self._held[key])
            return None
        earlier = [self._pop(_key(part, number)) for number in range(1, part.of)]
        return b"".join([*earlier, payload]) if all(earlier) else None

    def _make_room(self, seconds: float) -> None:
        while self._held:
            key, oldest = next(iter(self._held.items()))
            is_full = self._bytes > HELD_BYTES or len(self._held) > HELD_PARTS
            if not is_full and seconds - oldest.seconds < ABANDONED_SECONDS:
                return
            self._pop(key)

    def _pop(self, key: str) -> bytes:
        if key not in self._held:
            return b""
        payload = self._held.pop(key).payload
        self._bytes -= len(payload)
        self._unsaved[key] = None
        return payload


def _key(part: Part, number: int) -> str:
    return f"{_PREFIX}{part.batch}/{number}"
