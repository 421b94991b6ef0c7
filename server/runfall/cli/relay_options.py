"""The options that name a NATS server, and this machine."""

import socket
from pathlib import Path

import click

from runfall.app import Relay
from runfall.cli.options import Decorator, option, option_group, require_extra

_FILES = {
    "creds": "A NATS credentials file: a user's JWT and seed.",
    "nkey": "A file with a user's NKey seed.",
    "ca": "The authority of the NATS server's certificate.  [default: the system's]",
    "cert": "A client certificate to show to NATS.",
    "key": "The key of that certificate.",
}


def relay_options(purpose: str, *, required: bool) -> Decorator:
    """Gives the command a parameter `relay: Relay`, which is `None` without --nats."""
    file = click.Path(exists=True, dir_okay=False, path_type=Path)
    return option_group(
        "relay",
        _relay,
        option("--nats", "url", required=required, metavar="URL", help=purpose),
        option("--name", metavar="HOST", help="The host of its sessions.  [default: the machine's name]"),
        *(
            option(f"--nats-{kind}", kind, type=file, metavar="FILE", help=text)
            for kind, text in _FILES.items()
        ),
        option(
            "--nats-tls-first",
            "tls_first",
            is_flag=True,
            help="Begin with TLS, for a server with handshake_first.",
        ),
    )


def _relay(url: str | None, name: str | None, tls_first: bool, **files: Path | None) -> Relay | None:
    if url is None:
        return None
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
