"""The options that name other programs to tell, and the couriers that do it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import unquote

from runfall.cli.options import Command, option, option_group, require_extra
from runfall.ingest.ingester import Ingester
from runfall.outputs.courier import Courier, Receiver
from runfall.store import Reader

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+")


@dataclass(frozen=True, slots=True)
class Outputs:
    notify: tuple[str, ...] = ()
    otlp: str | None = None
    otlp_headers: tuple[tuple[str, str], ...] = ()
    otlp_bodies: bool = False

    @contextmanager
    def delivering(self, ingester: Ingester, reader: Reader, page_url: str) -> Iterator[None]:
        """Enter this before the ingester starts."""
        couriers = [Courier(receiver, reader) for receiver in self._receivers(reader, page_url)]
        for courier in couriers:
            ingester.on_commit(courier.wake)
            ingester.on_status(courier.trouble)
            courier.start()
        try:
            yield
        finally:
            for courier in couriers:
                courier.stop()

    def _receivers(self, reader: Reader, page_url: str) -> Iterator[Receiver]:
        for url in dict.fromkeys(self.notify):
            from runfall.outputs.notify import Notifier

            yield Notifier(url, reader.path.parent, page_url)
        if self.otlp:
            from runfall.outputs.otlp import TraceSender

            yield TraceSender(self.otlp, dict(self.otlp_headers), reader, bodies=self.otlp_bodies)


def output_options(command: Command) -> Command:
    """Gives the command a parameter `outputs: Outputs`."""
    return option_group(
        "outputs",
        Outputs,
        option(
            "--notify",
            type=_notify_url,
            multiple=True,
            metavar="URL",
            help="An apprise URL to send alerts to.",
        ),
        option(
            "--otlp", type=_otlp_url, metavar="URL", help="A collector to send finished runs to as traces."
        ),
        option(
            "--otlp-header",
            "otlp_headers",
            type=_header,
            multiple=True,
            metavar="NAME=VALUE",
            help="Sent with each trace.",
        ),
        option("--otlp-bodies", is_flag=True, help="Put prompts, inputs and results in the traces."),
    )(command)


def _notify_url(url: str) -> str:
    require_extra("notify", "apprise")
    from runfall.outputs.notify import service_at

    service_at(url)
    return url


def _otlp_url(url: str) -> str:
    require_extra("otlp", "opentelemetry.proto")
    from runfall.outputs.otlp import endpoint_at

    endpoint_at(url)
    return url


def _header(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (_HEADER_NAME.fullmatch(name) and equals and text.isascii() and unquote(text).isprintable()):
        raise ValueError("write it like Authorization=Bearer%20TOKEN.")
    return name, unquote(value)
