"""How long the gateway client waits."""

import random
from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Pace:
    """In seconds."""

    first_retry: float = 0.25
    longest_retry: float = 8
    healthy_after: float = 10  # a connection that lasted this long starts the backoff anew
    patience: float = 1  # multiplies the pause after a refusal
    poll: float = 0.4  # of a gateway without tool events, while a run is active
    slowest_poll: float = 2
    refresh: float = 2  # from an event until history fills in what events leave out
    recheck: float = 30  # of a run that is said to be active
    tidy: float = 600  # from a new key until the list is fetched again, to drop the keys that have left it

    def retry(self, failures: int, least: float) -> float:
        """Jittered, so that monitors which lost one gateway do not come back together."""
        backoff = min(self.first_retry * 2.0 ** min(failures, 20), self.longest_retry)
        return max(backoff * random.uniform(0.5, 1), least * self.patience * random.uniform(1, 1.2))

    def next_poll(self, quiet: float) -> float:
        """Slower the longer a session is `quiet`, as each poll makes the gateway read a whole file."""
        return min(max(quiet / 20, self.poll), self.slowest_poll)
