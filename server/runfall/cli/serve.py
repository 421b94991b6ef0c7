"""`runfall serve`, which is also bare `runfall`."""

import gc
import os
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import click

from runfall.agents import installed
from runfall.api.access import Access, is_loopback
from runfall.cli.listen import allow_open_files, kept_token, listen, make_token
from runfall.cli.options import Sources, data_dir_option, settings_options, source_options
from runfall.cli.output_options import Outputs, output_options
from runfall.cli.relay_options import Relay, relay_options
from runfall.cli.rounds import Rounds, share_the_interpreter
from runfall.cli.serve_options import ServeOptions, serve_options
from runfall.ingest.ingester import Ingester
from runfall.relay import mirror
from runfall.settings import Settings
from runfall.source import Source

SPARE_FILES = 2048


@click.command()
@source_options
@data_dir_option
@serve_options
@settings_options
@output_options
@relay_options("Also show the machines that forward to this NATS server.", required=False)
def serve(
    sources: Sources,
    data_dir: Path,
    options: ServeOptions,
    settings: Settings,
    outputs: Outputs,
    relay: Relay | None,
) -> None:
    """Watch the agents, and serve the page and the API.

    With no DIR named, each agent's usual home is read, also if it appears later.
    """
    opened = sources.open(data_dir)
    run_server(opened, data_dir, settings, options, outputs, relay)


def run_server(
    sources: Sequence[Source],
    data_dir: Path,
    settings: Settings,
    options: ServeOptions,
    outputs: Outputs,
    relay: Relay | None = None,
) -> None:
    """Serve until a signal says to stop. Call it on the main thread."""
    # Slow to load, so only now; but before the ingester starts, with which it would share the interpreter.
    from runfall.api.server import WebServer

    if relay:
        from runfall.relay.source import RelaySource

        relayed = RelaySource(relay.address, relay.host)
        sources, settings = [*sources, relayed], replace(settings, host=relay.host)
    share_the_interpreter()
    allow_open_files(options.max_subscribers + SPARE_FILES)
    rounds, access = Rounds(data_dir), None
    with listen(options.host, options.port) as listener, closing(rounds.each()) as each_round:
        rounds.stop_on_signals()
        for store, is_stand_in in each_round:
            is_first = access is None
            access = access or access_for(options, listener.getsockname()[0], data_dir)
            ingester = Ingester(store, [] if is_stand_in else sources, settings, agents=installed())
            if relay:
                ingester.on_status(relayed.hosts)
            else:
                ingester.after_indexing(partial(mirror.update_origins, {}))
            server = WebServer(store.reader, ingester, access, options.max_subscribers)
            rounds.on_end(server.stop)
            receivers = Outputs() if is_stand_in else outputs
            with receivers.delivering(ingester, store.reader, _page_url(options, listener)):
                if is_first:
                    _announce(options, access, listener)
                    gc.freeze()  # what is loaded by now stays, so no collection need walk it again
                if not is_stand_in:
                    ingester.start()
                try:
                    server.run([listener.dup()])  # it closes that; meanwhile connections queue on ours
                finally:
                    ingester.stop()


def access_for(options: ServeOptions, address: str, data_dir: Path) -> Access:
    is_local = is_loopback(address)
    names = {options.host.lower(), *options.allow_host, *([] if is_local else [socket.gethostname().lower()])}
    token = options.token
    if token is None and not is_local:
        token = kept_token(data_dir) or make_token(data_dir)
    return Access(
        token=token, public_url=options.public_url, hosts=frozenset(names), any_address=not is_local
    )


def _page_url(options: ServeOptions, listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return options.public_url or (f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/")


def _announce(options: ServeOptions, access: Access, listener: socket.socket) -> None:
    address, port = listener.getsockname()[:2]
    url = _page_url(options, listener)
    ready_url = f"{url}?{urlencode({'token': access.token})}" if access.token else url
    # Whoever gave the token has it, and it need not be in their logs.
    shown = f"{url} (add ?token= and your token)" if options.token else ready_url
    click.echo(f"runfall is at {shown}")
    if options.public_url:
        click.echo(f"Point your proxy at port {port} of {address}.")
        if access.token is None:
            click.echo("With no --token, anyone whom the proxy lets in can read your sessions.", err=True)
    if not options.no_open and _has_display():
        threading.Thread(target=_open_browser, args=[ready_url], daemon=True).start()


def _has_display() -> bool:
    """Without one, a text browser would take over the terminal."""
    if sys.platform in ("darwin", "win32"):
        return "SSH_CONNECTION" not in os.environ
    return any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))


def _open_browser(url: str) -> None:
    import webbrowser

    webbrowser.open(url)
