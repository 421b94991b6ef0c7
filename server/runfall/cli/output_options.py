"""The options that name other programs to send to."""

import re
from urllib.parse import unquote

from runfall.app import Outputs
from runfall.cli.options import Command, option, option_group, require_extra

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+")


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
