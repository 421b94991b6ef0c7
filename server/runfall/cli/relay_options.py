"""The options that name a NATS server, and this machine."""

import functools
import socket
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from runfall.cli.options import Command, decorated, option, require_extra

if TYPE_CHECKING:
    from runfall.relay.address import Address

_FILES = {
    "creds": "A NATS credentials file: a user's JWT and seed.",
    "nkey": "A file with a user's NKey seed.",
    "ca": "The authority of the NATS server's certificate.  [default: the system's]",
    "cert": "A client certificate to show to NATS.",
    "key": "The key of that certificate.",
}


class Relay(NamedTuple):
    address: "Address"
    host: str


def relay_options(purpose: str, *, required: bool) -> Callable[[Command], Command]:
    """Gives the command a parameter `relay: Relay`, which is `None` without --nats."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_relay(*, nats: str | None, name: str | None, nats_tls_first: bool, **others: Any) -> Any:
            files = {kind: others.pop(f"nats_{kind}") for kind in _FILES}
            relay = None if nats is None else _relay(nats, name, files, tls_first=nats_tls_first)
            return command(relay=relay, **others)

        file = click.Path(exists=True, dir_okay=False, path_type=Path)
        options = [
            option("--nats", required=required, metavar="URL", help=purpose),
            option("--name", metavar="HOST", help="The host of its sessions.  [default: the machine's name]"),
            *(
                option(f"--nats-{kind}", type=file, metavar="FILE", help=text)
                for kind, text in _FILES.items()
            ),
            option(
                "--nats-tls-first", is_flag=True, help="Begin with TLS, for a server with handshake_first."
            ),
        ]
        return decorated(with_relay, options)

    return decorate


def _relay(url: str, name: str | None, files: dict[str, Path | None], *, tls_first: bool) -> Relay:
    require_extra("nats", "nats")
    from runfall.relay.address import Address, tls_context, urls_in
    from runfall.relay.wire import HOST_CHARS, is_host_name

    host = socket.gethostname() if name is None else name
    if not is_host_name(host):
        raise click.BadParameter(f"give 1 to {HOST_CHARS} printable characters.", param_hint="--name")
    try:
        urls = urls_in(url)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--nats") from None
    try:
        tls = tls_context(files["ca"], files["cert"], files["key"])
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    address = Address(urls=urls, creds=files["creds"], nkey=files["nkey"], tls=tls, tls_first=tls_first)
    return Relay(address, host)
