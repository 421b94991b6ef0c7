"""The machines that send rows: which of them are heard from, and how far their clocks are from ours."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from runfall.relay.rows import Origin, RowBatch
from runfall.relay.wire import Heartbeat, Trouble
from runfall.source import SourceStatus

SILENCE_MS = 15_000
LISTED_MS = 86_400_000  # a machine that is silent for longer, like yesterday's CI runner, is dropped
SKEW_MS = 1_000  # a smaller difference between clocks is ignored
MAX_ORIGINS = 10_000
_PREFIX = "origin/"


class HostRegistry:
    def __init__(self, checkpoints: Mapping[str, bytes], unsaved: dict[str, bytes | None], now: int) -> None:
        """Restores itself from `checkpoints`, and puts each change to them into `unsaved`."""
        self.origins = {
            key.removeprefix(_PREFIX): msgspec.json.decode(state, type=Origin)
            for key, state in checkpoints.items()
            if key.startswith(_PREFIX)
        }
        self.has_changed = True
        self._unsaved = unsaved
        self._heard_ts = {key: now for key, origin in self.origins.items() if origin.silent_ts is None}
        self._heartbeats: dict[str, Heartbeat] = {}  # the last of each origin
        self._statuses: list[SourceStatus] | None = None

    def note_rows(self, batch: RowBatch, now: int) -> None:
        """Registers the sender. Rows do not prove it alive: they may have been in the stream for days."""
        origin = self.origins.get(batch.origin) or Origin(host=batch.host, silent_ts=0)
        sent_ts = min(now, batch.ts + origin.shift_ms)
        if origin.silent_ts is not None and sent_ts > origin.silent_ts + SILENCE_MS:
            origin = replace(origin, silent_ts=sent_ts)
        last = self._heartbeats.get(batch.origin)
        if batch.goodbye and not (last and last.ts > batch.ts):
            # A new `silent_ts` has its sessions written again, so that they say why it is silent.
            silent_ts = None if origin.silent_ts is None else max(sent_ts, origin.silent_ts + 1)
            origin = replace(origin, silent_ts=silent_ts, goodbye_ts=batch.ts)
        self._put(batch.origin, origin)

    def note_heartbeat(self, heartbeat: Heartbeat, received_ts: int) -> bool:
        """Returns whether to probe the sender's clock, as a late heartbeat looks just like a slow clock."""
        origin = self.origins.get(heartbeat.origin) or Origin(host=heartbeat.host, silent_ts=received_ts)
        if origin.goodbye_ts is not None and 0 <= origin.goodbye_ts - heartbeat.ts < SILENCE_MS:
            return False  # the goodbye came through the stream, and has overtaken it
        shift_ms, max_shift = origin.shift_ms, received_ts - heartbeat.ts
        if heartbeat.asked_ts is not None:  # it was sent between our probe and its arrival
            min_shift = heartbeat.asked_ts - heartbeat.ts
            fitting = (ms for ms in (0, shift_ms) if min_shift - SKEW_MS <= ms <= max_shift + SKEW_MS)
            shift_ms = next(fitting, (min_shift + max_shift) // 2)
        elif abs(max_shift - shift_ms) > SKEW_MS:
            return True
        self._put(heartbeat.origin, replace(origin, host=heartbeat.host, shift_ms=shift_ms, goodbye_ts=None))
        if heartbeat.troubles != self._troubles(heartbeat.origin):
            self._statuses = None
        self._heartbeats[heartbeat.origin] = heartbeat
        self._heard_ts[heartbeat.origin] = received_ts
        return False

    def update_silence(self, now: int, *, is_behind: bool) -> None:
        """Marks each machine as silent or back, and drops those that are long gone.

        None comes back while `is_behind` the stream, or its old rows would show as current work.
        """
        for key, origin in list(self.origins.items()):
            heard_ts = self._heard_ts.get(key, 0)
            if abs(now - heard_ts) < SILENCE_MS:
                if origin.silent_ts is not None and not is_behind:
                    self._put(key, replace(origin, silent_ts=None))
            elif origin.silent_ts is None:
                self._put(key, replace(origin, silent_ts=min(now, heard_ts)))
            elif now - origin.silent_ts > LISTED_MS or len(self.origins) > MAX_ORIGINS:
                self._drop(key)

    def is_silent(self, key: str) -> bool:
        return key in self.origins and self.origins[key].silent_ts is not None

    def statuses(self) -> list[SourceStatus]:
        """The statuses of each host name, from the origin of that name that was heard last."""
        if self._statuses is None:
            by_age = sorted(self.origins, key=lambda key: _recency(self.origins[key]))
            latest = {self.origins[key].host: key for key in by_age}
            self._statuses = [each for host in sorted(latest) for each in self._statuses_of(latest[host])]
        return self._statuses

    def _statuses_of(self, key: str) -> list[SourceStatus]:
        origin = self.origins[key]
        if origin.goodbye_ts is not None:
            return []
        troubles = self._troubles(key) if origin.silent_ts is None else []
        return [_status(origin), *(_trouble_status(origin.host, trouble) for trouble in troubles)]

    def _troubles(self, key: str) -> list[Trouble]:
        return self._heartbeats[key].troubles if key in self._heartbeats else []

    def _put(self, key: str, origin: Origin) -> None:
        if origin != self.origins.get(key):
            self.origins[key] = origin
            self._unsaved[_PREFIX + key] = msgspec.json.encode(origin)
            self.has_changed, self._statuses = True, None

    def _drop(self, key: str) -> None:
        del self.origins[key]
        self._heard_ts.pop(key, None)
        self._heartbeats.pop(key, None)
        self._unsaved[_PREFIX + key] = self._statuses = None


def _recency(origin: Origin) -> tuple[bool, bool, int]:
    is_heard = origin.silent_ts is None
    return is_heard, is_heard and origin.goodbye_ts is None, origin.silent_ts or 0


def _trouble_status(host: str, trouble: Trouble) -> SourceStatus:
    location = f"{host}:{trouble.location}"
    return SourceStatus(
        name=f"{trouble.agent or 'runfall'} at {location}",
        agent=trouble.agent,
        location=location,
        state="error" if trouble.is_down else "warning",
        detail=trouble.detail,
        fix=f"On {host}: {trouble.fix}" if trouble.fix else None,
    )


def _status(origin: Origin) -> SourceStatus:
    status = SourceStatus(name=f"host {origin.host}", location=origin.host, state="ok", detail="Forwarding.")
    if origin.silent_ts is not None:
        status.state = "warning"
        status.detail = f"{origin.host} is unreachable. What was running there is shown as stale."
        status.fix = "Check that the machine is up, and that `runfall forward` runs there and reaches NATS."
    elif origin.shift_ms:
        direction = "behind" if origin.shift_ms > 0 else "ahead"
        status.detail += (
            f" Its clock is {abs(origin.shift_ms) / 1000:,.0f} s {direction}; its times are corrected."
        )
    return status
