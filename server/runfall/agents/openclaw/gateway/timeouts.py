"""How long the gateway client waits."""

import random
from dataclasses import dataclass

from runfall.backoff import Backoff


@dataclass(frozen=True, slots=True, kw_only=True)
class Timeouts:
    """All times are in seconds."""

    first_retry: float = 0.25
    longest_retry: float = 8
    longest_pause: float = 60  # caps the pause that an error asks for
    healthy_after: float = 10  # a connection that lasted this long resets the backoff
    poll: float = 0.4  # between fetches of an active run's history, if the gateway sends no tool events
    slowest_poll: float = 2
    refresh: float = 2  # from an event to the fetch of history that fills in what events leave out
    recheck: float = 30  # between checks that a run is still active
    output: float = 1  # between two reports of a running call's output
    backfill: float = 0.25  # the least pause between two fetches of history that nobody asked for
    relist: float = 600  # from seeing a new key to listing the sessions again, which drops departed keys

    def backoff(self) -> Backoff:
        return Backoff(self.first_retry, self.longest_retry, jitter=True)

    def retry_delay(self, backoff: Backoff, pause: float) -> float:
        """The backoff's next delay, but no less than `pause`."""
        return max(backoff.next_delay(), min(pause * random.uniform(1, 1.2), self.longest_pause))

    def poll_delay(self, quiet: float) -> float:
        """Polls slow down while a session is quiet, as each one makes the gateway read a whole file."""
        return min(max(quiet / 20, self.poll), self.slowest_poll)
