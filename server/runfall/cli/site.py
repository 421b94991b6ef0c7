"""Turns the serving options into a `Site`: its socket, its access rules and its announcement."""

import os
import secrets
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import click

from runfall.api.access import Access, is_loopback
from runfall.app import Site
from runfall.cli.listen import allow_open_files, listen
from runfall.cli.running import running_url, save_url
from runfall.cli.serve_options import ServeOptions
from runfall.files import write_private

SPARE_FILES = 2048
TOKEN_FILE = "token"


@contextmanager
def open_site(options: ServeOptions, data_dir: Path) -> Iterator[Site]:
    allow_open_files(options.max_subscribers + SPARE_FILES)
    with listen(options.host, options.port) as listener:
        access = access_for(options, listener.getsockname()[0], data_dir)
        announce = partial(_announce, options, access, listener, data_dir)
        yield Site(listener, _page_url(options, listener), access, options.max_subscribers, announce)


def access_for(options: ServeOptions, address: str, data_dir: Path) -> Access:
    is_local = is_loopback(address)
    names = {options.host.lower(), *options.allow_host, *([] if is_local else [socket.gethostname().lower()])}
    token = options.token
    if token is None and not is_local:
        token = _lasting_token(data_dir / TOKEN_FILE)
    return Access(
        token=token, public_url=options.public_url, hosts=frozenset(names), any_address=not is_local
    )


def open_running_page(options: ServeOptions, data_dir: Path) -> bool:
    """Opens the page of a runfall that is already running. Returns whether there is one."""
    url = running_url(data_dir, _direct_url(options.host, options.port))
    if url:
        click.echo(f"runfall is already running at {url}")
        if not options.no_open and _has_display():
            _open_browser(url)
    return url is not None


def _lasting_token(path: Path) -> str:
    """The token that is saved at `path`, or else a new one, which is saved there."""
    with suppress(OSError, ValueError):
        if saved := path.read_text("ascii").strip():
            return saved
    token = secrets.token_urlsafe(24)
    try:
        write_private(path, f"{token}\n".encode())
    except OSError as error:
        message = f"Cannot keep a token in {path}: {error.strerror}. Give --token."
        raise click.ClickException(message) from None
    return token


def _page_url(options: ServeOptions, listener: socket.socket) -> str:
    return options.public_url or _direct_url(*listener.getsockname()[:2])


def _direct_url(address: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def _announce(options: ServeOptions, access: Access, listener: socket.socket, data_dir: Path) -> None:
    address, port = listener.getsockname()[:2]
    save_url(data_dir, _direct_url(address, port))
    url = _page_url(options, listener)
    ready_url = f"{url}?{urlencode({'token': access.token})}" if access.token else url
    # A token that was given with --token is not printed, as the output may go to a log.
    shown = f"{url} (add ?token= and your token)" if options.token else ready_url
    click.echo(f"runfall is at {shown}")
    if options.public_url:
        click.echo(f"Point your proxy at port {port} of {address}.")
        if access.token is None:
            click.echo("With no --token, anyone whom the proxy lets in can read your sessions.", err=True)
    if not options.no_open and _has_display():
        threading.Thread(target=_open_browser, args=[ready_url], daemon=True).start()


def _has_display() -> bool:
    """Whether a graphical browser can open. A text browser would take over the terminal."""
    if sys.platform in ("darwin", "win32"):
        return "SSH_CONNECTION" not in os.environ
    return any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))


def _open_browser(url: str) -> None:
    import webbrowser

    webbrowser.open(url)
