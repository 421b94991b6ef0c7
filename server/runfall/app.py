"""Wires the parts into the two programs, `serve` and `forward`, and runs them until a signal comes.

Optional and slow modules are imported late, but before the ingester starts and competes for the GIL.
"""

import gc
import logging
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from runfall.agents import installed
from runfall.api.access import Access
from runfall.ingest.ingester import Ingester
from runfall.lifecycle import Lifecycle, StopRequest
from runfall.outputs.sink import Sink, SinkWorker
from runfall.relay import mirror
from runfall.settings import Settings
from runfall.source import Source
from runfall.store import Reader, Store

if TYPE_CHECKING:
    from runfall.relay.address import Address

# A forwarder that is stopped reads and sends its last rows, as a CI runner will not start it again.
# Docker kills a container 10 s after asking it to stop.
LAST_READ_SECONDS = 3.0
LAST_SEND_SECONDS = 4.0
FORWARDER_EXIT_SECONDS = 9.0
GIL_SWITCH_SECONDS = 0.0002  # by default, a thread that is back from I/O waits 5 ms for a busy ingester

log = logging.getLogger(__name__)


class Site(Struct, frozen=True):
    """Where and to whom the page and the API are served."""

    listener: socket.socket
    url: str
    access: Access
    max_subscribers: int
    announce: Callable[[], None]  # tells the person where to look


class Relay(Struct, frozen=True):
    address: "Address"
    host: str  # this machine's name


class Outputs(Struct, frozen=True):
    notify: tuple[str, ...] = ()
    notify_on: tuple[str, ...] = ()  # empty for every kind
    notify_after_ms: int = 0
    otlp: str | None = None
    otlp_headers: tuple[tuple[str, str], ...] = ()
    otlp_bodies: bool = False

    def sinks(self, reader: Reader, page_url: str) -> Iterator[Sink]:
        for url in dict.fromkeys(self.notify):
            from runfall.outputs.notify import Notifier

            yield Notifier(
                url, reader.path.parent, page_url, kinds=self.notify_on, after_ms=self.notify_after_ms
            )
        if self.otlp:
            from runfall.outputs.otlp import TraceSender

            yield TraceSender(self.otlp, dict(self.otlp_headers), reader, bodies=self.otlp_bodies)


def serve(
    sources: Sequence[Source],
    data_dir: Path,
    settings: Settings,
    site: Site,
    outputs: Outputs,
    relay: Relay | None = None,
    *,
    probe: bool = False,
) -> None:
    """Reads the sources, serves the page and the API, and feeds the outputs. Call it on the main thread."""
    from runfall.api.server import WebServer

    announce_once = cache(site.announce)

    def run(store: Store, stop: StopRequest) -> None:
        ingester = _dashboard_ingester(store, sources, settings, relay, probe=probe)
        server = WebServer(store.reader, ingester, site.access, site.max_subscribers)
        with ExitStack() as running:
            for sink in outputs.sinks(store.reader, site.url):
                worker = SinkWorker(sink, store.reader)
                ingester.on_commit(worker.wake)
                ingester.on_status(worker.statuses)
                worker.start()
                running.callback(worker.stop)
            announce_once()
            _start(ingester)
            running.callback(ingester.stop)
            run_server(server, stop)

    def run_without_store(failure: str, fix: str, stop: StopRequest) -> None:
        """Serves an empty placeholder, so that every route answers and the page can show the failure."""
        with Store.stand_in(data_dir, failure, fix) as placeholder:
            ingester = Ingester(placeholder, [], settings, agents=installed())
            announce_once()
            run_server(WebServer(placeholder.reader, ingester, site.access, site.max_subscribers), stop)

    def run_server(server: WebServer, stop: StopRequest) -> None:
        stop.on_set(server.stop)
        server.run([site.listener.dup()])  # uvicorn closes the copy; during a restart, clients queue on ours

    Lifecycle(data_dir).run(run, run_without_store)


def forward(
    sources: Sequence[Source],
    data_dir: Path,
    settings: Settings,
    relay: Relay,
    *,
    bodies: bool,
    announce: Callable[[], None],
    probe: bool = False,
) -> None:
    """Reads the sources and publishes their rows to NATS. Call it on the main thread."""
    from runfall.relay.publisher import Publisher

    def run(store: Store, stop: StopRequest) -> None:
        ingester = _ingester(store, sources, replace(settings, host=relay.host), probe=probe)
        publisher = Publisher(
            store, relay.address, relay.host, bodies=bodies, statuses=lambda: ingester.status().sources
        )
        with publisher:
            ingester.on_commit(publisher.wake)
            announce()
            _start(ingester)
            stop.wait()
            if store.corruption:  # it starts again on a new store
                ingester.stop()
                return
            ingester.stop_after_last_read(LAST_READ_SECONDS)
            publisher.say_goodbye(LAST_SEND_SECONDS)
            if not publisher.is_caught_up:
                log.warning("Some rows are not sent yet. They will be after the next start.")

    Lifecycle(data_dir, FORWARDER_EXIT_SECONDS).run(run, lambda _failure, _fix, stop: stop.wait())


def _dashboard_ingester(
    store: Store, sources: Sequence[Source], settings: Settings, relay: Relay | None, *, probe: bool
) -> Ingester:
    if relay is None:
        ingester = _ingester(store, sources, settings, probe=probe)
        # Without NATS, any host that was mirrored earlier counts as silent.
        ingester.after_indexing(partial(mirror.update_origins, {}))
        return ingester

    from runfall.relay.source import RelaySource

    relayed = RelaySource(relay.address, relay.host)
    ingester = _ingester(store, [*sources, relayed], replace(settings, host=relay.host), probe=probe)
    ingester.on_status(relayed.hosts)
    return ingester


def _ingester(store: Store, sources: Sequence[Source], settings: Settings, *, probe: bool) -> Ingester:
    if not probe:
        return Ingester(store, sources, settings, agents=installed())

    from runfall.probe import FIRST_LOOK_MS, Probe

    settings = replace(settings, first_look_ms=FIRST_LOOK_MS)
    source = Probe(store, installed(), lambda: ingester.status())
    ingester: Ingester = Ingester(store, [*sources, source], settings, agents=installed())
    ingester.on_commit(source.notice_commit)
    return ingester


def _start(ingester: Ingester) -> None:
    sys.setswitchinterval(GIL_SWITCH_SECONDS)
    gc.freeze()  # what is loaded by now stays, so no collection need walk it again
    ingester.start()
