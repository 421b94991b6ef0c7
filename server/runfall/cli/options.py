"""Options that several commands share. Each has a `RUNFALL_*` variable."""

import functools
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import click

from runfall import agents
from runfall.agents import AGENTS
from runfall.settings import Settings
from runfall.source import Agent, Source

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

_GATEWAY = re.compile(r"(?:([\w.-]+)=)?(wss?://\S+)")
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|min|s|m|h|d|)\s*")
_UNIT_MS = {"ms": 1, "": 1000, "s": 1000, "m": 60_000, "min": 60_000, "h": 3_600_000, "d": 86_400_000}
_MOST_DAYS = 1e9  # their milliseconds must fit in an integer of SQLite


def option(name: str, *more_names: str, **attributes: Any) -> Decorator:
    """`click.option`, with the variable that its name implies."""
    attributes.setdefault("envvar", "RUNFALL_" + name.removeprefix("--").replace("-", "_").upper())
    return click.option(name, *more_names, **attributes)


def option_group(parameter: str, build: Callable[..., object], *options: Decorator) -> Decorator:
    """Adds `options` to a command, which receives `build(**their_values)` as its one `parameter`."""

    def with_options(command: Command) -> Command:
        return functools.reduce(lambda inner, add: add(inner), reversed(options), command)

    def decorate(command: Command) -> Command:
        names = [each.name for each in click.command()(with_options(lambda: None)).params if each.name]

        @functools.wraps(command)
        def with_group(**values: Any) -> Any:
            group = build(**{name: values.pop(name) for name in names})
            return command(**{parameter: group}, **values)

        return with_options(with_group)

    return decorate


def duration_ms(text: str) -> int:
    parts = _DURATION_PART.findall(text)
    total = round(sum(float(number) * _UNIT_MS[unit] for number, unit in parts))
    if total <= 0 or _DURATION_PART.sub("", text):
        raise ValueError(f"{text!r} is not a length of time. Write it like 90s, 5m, 2h or 1h30m.")
    return total


class Gateway(NamedTuple):
    name: str
    url: str
    token: str | None


@dataclass(frozen=True, slots=True)
class Sources:
    """What the command line named."""

    homes: list[tuple[Agent, Path]]
    gateways: list[Gateway]

    def __bool__(self) -> bool:
        return bool(self.homes or self.gateways)

    def open(self, data_dir: Path, *, or_defaults: bool = True) -> list[Source]:
        """With no home named, every agent's usual ones, unless `or_defaults` is off."""
        homes = self.homes or (_default_homes() if or_defaults else [])
        distinct = {(agent.name, os.path.realpath(home)): (agent, home) for agent, home in homes}
        try:
            gateways = [agents.open_gateway(*gateway, data_dir) for gateway in self.gateways]
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--gateway") from None
        return [*(agent.open_home(home) for agent, home in distinct.values()), *gateways]


def source_options(command: Command) -> Command:
    """Gives the command a parameter `sources: Sources`."""
    options = [
        option(
            f"--{agent.name}",
            _parameter(agent),
            type=click.Path(path_type=Path, readable=False),
            multiple=True,
            metavar="DIR",
            help=f"A home of {agent.label}, or a folder or file in it.",
        )
        for agent in AGENTS
    ]
    options += [
        option("--gateway", multiple=True, metavar="[NAME=]URL", help="A gateway to watch: ws:// or wss://."),
        option(
            "--gateway-token",
            envvar=["RUNFALL_GATEWAY_TOKEN", agents.GATEWAY_TOKEN_VARIABLE],
            multiple=True,
            metavar="[NAME=]TOKEN",
            help="The token of that gateway, or of all of them.",
        ),
    ]
    return option_group("sources", _sources, *options)(command)


def _sources(gateway: tuple[str, ...], gateway_token: tuple[str, ...], **named: Any) -> Sources:
    homes = [(agent, home.expanduser()) for agent in AGENTS for home in named[_parameter(agent)]]
    return Sources(homes, _gateways(gateway, gateway_token))


def data_dir_option(command: Command) -> Command:
    """Gives the command a parameter `data_dir: Path`."""
    return option(
        "--data-dir",
        type=click.Path(file_okay=False, path_type=Path),
        callback=lambda _context, _option, path: path.expanduser() if path else default_data_dir(),
        metavar="DIR",
        help="Where runfall keeps its store.  [default: your user data folder]",
    )(command)


def settings_options(command: Command) -> Command:
    """Gives the command a parameter `settings: Settings`."""
    duration = {"type": duration_ms, "metavar": "TIME", "show_default": True}
    return option_group(
        "settings",
        Settings,
        option(
            "--stale-after",
            "stale_after_ms",
            default="2h",
            help="Open work with no sign of life is stale.",
            **duration,
        ),
        option(
            "--stuck-after",
            "stuck_after_ms",
            default="5m",
            help="An open call may be reported as stuck.",
            **duration,
        ),
        option(
            "--keep-days",
            type=_days,
            metavar="DAYS",
            help="Prune sessions after this long without activity.  [default: never]",
        ),
    )(command)


def require_extra(extra: str, module: str) -> None:
    try:
        import_module(module)
    except ImportError:
        advice = f"In runfall's folder, with its Python, run: pip install '.[{extra}]'"
        raise click.ClickException(f"--{extra} needs the `{extra}` extra. {advice}") from None


def default_data_dir() -> Path:
    import platformdirs

    return platformdirs.user_data_path("runfall", appauthor=False)


def _days(text: str) -> float:
    with suppress(ValueError):
        if 0 < (days := float(text)) <= _MOST_DAYS:
            return days
    raise ValueError("give a number above 0, like 30. Leave it out to keep everything.")


def _parameter(agent: Agent) -> str:
    return agent.name.replace("-", "_")


def _default_homes() -> list[tuple[Agent, Path]]:
    return [(agent, home) for agent in AGENTS for home in agent.default_homes(os.environ, Path.home())]


def _gateways(addresses: tuple[str, ...], tokens: tuple[str, ...]) -> list[Gateway]:
    urls: dict[str, str] = {}
    for address in addresses:
        match = _GATEWAY.fullmatch(address)
        if match is None:
            raise click.BadParameter(
                "write it like ws://127.0.0.1:18789 or NAME=wss://HOST.", param_hint="--gateway"
            )
        name = match[1] or "default"
        if name in urls:
            raise click.BadParameter(f"two are named {name!r}. Name each: NAME=URL.", param_hint="--gateway")
        urls[name] = match[2]
    own_tokens, shared_token = {}, None
    for token in tokens:
        name, equals, own = token.partition("=")
        if equals and name in urls:
            own_tokens[name] = own
        elif own.strip("=") and urls.keys() - {"default"}:  # every gateway would be sent one's token
            advice = f"one names no gateway. Begin each with one of: {', '.join(f'{each}=' for each in urls)}"
            raise click.BadParameter(advice, param_hint="--gateway-token")
        else:
            shared_token = token
    return [Gateway(name, url, own_tokens.get(name, shared_token)) for name, url in urls.items()]
