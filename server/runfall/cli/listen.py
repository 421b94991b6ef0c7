"""The socket that runfall serves on."""

import contextlib
import errno
import socket
import sys

import click


def listen(host: str, port: int) -> socket.socket:
    """Binds and listens. Connections queue from then on, so the URL works before the server is up."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if host == "localhost":  # some resolvers put ::1 first, where few clients look
            family, address = socket.AF_INET, ("127.0.0.1", port)
        both = host == "::" and socket.has_dualstack_ipv6()
        listener = socket.create_server(address, family=family, backlog=2048, dualstack_ipv6=both)
    except (OSError, UnicodeError) as error:
        raise click.ClickException(_listen_error(host, port, error)) from None
    # asyncio would not set this, as the socket names no protocol; a frame could then wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _listen_error(host: str, port: int, error: Exception) -> str:
    match getattr(error, "errno", None):
        case errno.EADDRINUSE:
            return f"Port {port} is in use, perhaps by another runfall. Stop that, or choose one with --port."
        case errno.EACCES:
            return f"You may not listen on port {port}. Choose one above 1023 with --port."
    return f"Cannot listen on {host!r}: {error}. Give --host an address of this machine, or 0.0.0.0 for all."


def allow_open_files(count: int) -> None:
    """Raises the limit on open files, whose usual 256 or 1,024 is below our limit on connections."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(count, hard) if hard > 0 else count, hard))
