"""The options that name other programs to send to."""

import re
from collections.abc import Sequence
from typing import get_args
from urllib.parse import unquote, urlsplit

import click

from runfall.app import Outputs
from runfall.cli.options import Command, duration_ms, option, option_group, require_extra
from runfall.model import AlertKind

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+")
_HEADER_VALUE = re.compile(r"[ -~\xa1-\xff]*")  # `http.client` sends only Latin-1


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
            "--notify-on",
            multiple=True,
            callback=lambda _context, _option, lists: _kinds(lists),
            metavar="KINDS",
            help=f"Send only these, with commas: {', '.join(get_args(AlertKind))}.  [default: all]",
        ),
        option(
            "--notify-after",
            "notify_after_ms",
            type=_delay_ms,
            default="0",
            metavar="TIME",
            help="Send an alert only once it has lasted this long.",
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


def send_test_notifications(urls: Sequence[str]) -> None:
    if not urls:
        raise click.UsageError("--notify-test needs a --notify URL to send to.")
    from runfall.outputs.notify import send_test

    taken = [send_test(url) for url in urls]
    for url, is_taken in zip(urls, taken, strict=True):
        click.echo(f"{urlsplit(url).scheme}://… {'took' if is_taken else 'did not take'} the test.")
    if not all(taken):
        raise click.ClickException("Check that --notify URL and its service.")


def _kinds(lists: Sequence[str]) -> tuple[str, ...]:
    kinds, known = tuple(" ".join(lists).replace(",", " ").split()), get_args(AlertKind)
    if lists and not (kinds and set(kinds) <= set(known)):
        raise click.BadParameter(f"give some of {', '.join(known)}, with commas between them.")
    return kinds


def _delay_ms(text: str) -> int:
    return 0 if text in ("0", "0s") else duration_ms(text)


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
    if not (
        _HEADER_NAME.fullmatch(name) and equals and text.isascii() and _HEADER_VALUE.fullmatch(unquote(value))
    ):
        raise ValueError("write it like Authorization=Bearer%20TOKEN.")
    return name, unquote(value)
