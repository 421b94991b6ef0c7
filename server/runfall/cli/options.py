"""Options that several commands share. Each has a `RUNFALL_*` variable."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from runfall.agents import installed
from runfall.agents.opening import open_default_homes, open_homes, open_options
from runfall.agents.registry import variable_of
from runfall.settings import Settings
from runfall.source import Agent, Option, OptionError, Source

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|min|s|m|h|d|)\s*")
_UNIT_MS = {"ms": 1, "": 1000, "s": 1000, "m": 60_000, "min": 60_000, "h": 3_600_000, "d": 86_400_000}
_MOST_DAYS = 1e9  # in milliseconds, this still fits in SQLite's integers


def option(name: str, *more_names: str, **attributes: Any) -> Decorator:
    """`click.option`, with the variable that its name implies."""
    attributes.setdefault("envvar", variable_of(name))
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
    given = sum(float(number) * _UNIT_MS[unit] for number, unit in parts)
    total = round(min(given, _MOST_DAYS * _UNIT_MS["d"]))
    if total <= 0 or _DURATION_PART.sub("", text):
        raise ValueError(f"{text!r} is not a length of time. Write it like 90s, 5m, 2h or 1h30m.")
    return total


class Sources(Struct, frozen=True):
    """What the command line says to read."""

    homes: list[tuple[Agent, Path]]
    values: Mapping[str, Sequence[str]]  # of the agents' own options, by flag

    def open(self, data_dir: Path, *, or_defaults: bool = True) -> list[Source]:
        """Open all that was named. With no home named, also every agent's default homes, if `or_defaults`."""
        sources = list(open_homes(self.homes))
        if or_defaults and not self.homes:
            for agent in installed().values():
                sources += open_default_homes(agent)
        try:
            for agent in installed().values():
                sources += open_options(agent, self.values, data_dir)
        except OptionError as error:
            raise click.BadParameter(str(error), param_hint=error.option.flag) from None
        return sources


def source_options(command: Command) -> Command:
    """Gives the command a parameter `sources: Sources`."""
    agents = installed().values()
    own_options = [each for agent in agents for each in agent.options]

    def sources(**given: Any) -> Sources:
        homes = [(agent, home.expanduser()) for agent in agents for home in given[_parameter(agent.name)]]
        return Sources(homes, {each.flag: given[_parameter(each.flag)] for each in own_options})

    options = [*map(_home_option, agents), *map(_own_option, own_options)]
    return option_group("sources", sources, *options)(command)


def data_dir_option(command: Command) -> Command:
    """Gives the command a parameter `data_dir: Path`."""
    return option(
        "--data-dir",
        type=click.Path(file_okay=False, path_type=Path),
        callback=lambda _context, _option, path: path.expanduser() if path else default_data_dir(),
        metavar="DIR",
        help="Where runfall keeps its store.  [default: your user data folder]",
    )(command)


def probe_option(command: Command) -> Command:
    """Gives the command a parameter `no_probe: bool`."""
    help_text = "Do not look at the agents' processes and live output."
    return option("--no-probe", is_flag=True, help=help_text)(command)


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


def _home_option(agent: Agent) -> Decorator:
    return option(
        f"--{agent.name}",
        _parameter(agent.name),
        type=click.Path(path_type=Path, readable=False),
        multiple=True,
        metavar="DIR",
        help=f"A home of {agent.label}, or a folder or file in it.",
    )


def _own_option(own: Option) -> Decorator:
    variables = [variable_of(own.flag), *own.variables]
    return option(
        own.flag, _parameter(own.flag), envvar=variables, multiple=True, metavar=own.metavar, help=own.help
    )


def _parameter(flag: str) -> str:
    """The name under which click passes an agent's option. It collides with no parameter of a command."""
    return variable_of(flag).lower()
