from contextlib import contextmanager
from dataclasses import replace

from runfall.agents.openclaw.gateway.address import parse_address
from runfall.agents.openclaw.gateway.source import GatewaySource
from runfall.agents.openclaw.gateway.timeouts import Timeouts
from tests.support.gateway import TOKEN
from tests.support.pipeline import Pipeline, calls_of, open_home
from tests.support.server import wait_for

MAIN = "agent:main:main"
BRISK = Timeouts(
    first_retry=0.01,
    longest_retry=0.05,
    longest_pause=0.06,
    poll=0.02,
    slowest_poll=0.02,
    refresh=0.02,
    output=0.02,
    backfill=0.001,
)
ON_DEMAND = replace(BRISK, backfill=3600)


class Watching(Pipeline):
    def restart(self):
        super().restart().ingester.start()
        return self

    def fetch(self, key, native_id=None, *, stored=False):
        return self.ingester.sources[0].fetch_history(key, native_id, stored)

    def calls(self):
        return {call["native_id"]: call for session in self.export() for call in calls_of(session)}

    def call(self, call_id, status):
        wait_for(lambda: self.calls().get(call_id, {}).get("status") == status, f"{call_id} to be {status}")
        return self.calls()[call_id]

    def state(self, state):
        return wait_for(lambda: (status := self.status()[0]).state == state and status, f"the state {state}")


@contextmanager
def watching(gateway, folder, *homes, token=TOKEN, url=None, timeouts=BRISK):
    """An ingester on its own thread, whose clock stands at the end of the gateway's recording."""

    def sources():
        address = parse_address(url or gateway.url, token)
        return [
            GatewaySource("openclaw", "default", address, folder, timeouts),
            *(open_home("openclaw", home) for home in homes),
        ]

    with Watching(folder, sources, now=gateway.recording.end_ts) as pipeline:
        pipeline.ingester.start()
        yield pipeline
