"""`runfall service`."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import click

from runfall.agents import installed
from runfall.agents.registry import variable_of
from runfall.cli.serve import serve
from runfall.cli.service_files import Commands, Launch, system_manager
from runfall.files import write_private

# Besides these, any option of an agent's own may hold a secret.
SECRET_OPTIONS = ("--token", "--notify", "--otlp", "--otlp-header", "--nats")


@click.group()
def service() -> None:
    """Keep runfall running, as a systemd user unit or a launchd agent."""


@service.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[OPTIONS OF serve]")
def install(arguments: tuple[str, ...]) -> None:
    """Write the service with these options, and start it. It replaces an earlier one."""
    manager = system_manager()
    contents = manager.contents(launch_for(arguments))
    if manager.paths[0].exists():
        with suppress(click.ClickException):  # it need not be running
            _run(manager.stop)
    for path, content in zip(manager.paths, contents, strict=True):
        try:
            write_private(path, content)
        except OSError as error:
            raise click.ClickException(f"Cannot write {path}: {error.strerror}.") from None
    click.echo(f"Wrote {manager.paths[0]}.")
    _run(manager.start)
    click.echo(f"Started it. It also starts at each login. {manager.advice}")


@service.command()
def uninstall() -> None:
    """Stop the service and remove it. The store is kept."""
    manager = system_manager()
    if not any(path.exists() for path in manager.paths):
        click.echo("The service is not installed.")
        return
    try:
        _run(manager.stop)
    finally:
        for path in manager.paths:
            path.unlink(missing_ok=True)
        click.echo(f"Removed {manager.paths[0]}.")
    _run(manager.after_removal)


def launch_for(arguments: Sequence[str]) -> Launch:
    """Checks the options as `serve` does. Those set by variables count too, as a service has no shell."""
    secret_flags = {*SECRET_OPTIONS, *(each.flag for agent in installed().values() for each in agent.options)}
    words, environment = [sys.executable, "-m", "runfall", "serve", "--no-open"], _inherited()
    for flag, values in _given(arguments):
        if flag == "--notify-test":
            raise click.UsageError("A service would exit after --notify-test. Leave it out.")
        if flag not in secret_flags:
            words += [word for value in values for word in (flag, value)] or [flag]
        elif any(value.split() != [value] for value in values):
            raise click.UsageError(f"A service cannot take a space in {flag}. In a URL or header, write %20.")
        else:
            environment[variable_of(flag)] = " ".join(values)
    if not all(text.isprintable() for text in (*words, *environment.values())):
        raise click.UsageError("A service cannot take a control character in an option or a variable.")
    return Launch(words, environment)


def _given(arguments: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each option that is set, with its values as text and its paths absolute. A flag has no values."""
    context = serve.make_context("runfall service install", list(arguments))
    typed, _, _ = serve.make_parser(context).parse_args(list(arguments))
    for option in serve.params:
        flag, name = option.opts[0], option.name or ""
        if isinstance(option, click.Option) and option.is_flag:
            if context.params[name] and flag != "--no-open":
                yield flag, []
            continue
        value = typed.get(name)
        if not isinstance(value, str | list):
            # An agent's own variable is passed on as it is, by `_inherited`.
            value = option.value_from_envvar(context) if os.environ.get(variable_of(flag)) else None
        values = [value] if isinstance(value, str) else list(value or ())
        if isinstance(option.type, click.Path):
            values = [str(Path(each).expanduser().absolute()) for each in values]
        if values:
            yield flag, values


class _RecordedEnvironment(Mapping[str, str]):
    """The process's environment, which remembers what was looked up in it."""

    def __init__(self) -> None:
        self.looked_up: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        return self.looked_up.setdefault(name, os.environ[name])

    def __iter__(self) -> Iterator[str]:
        return iter(os.environ)

    def __len__(self) -> int:
        return len(os.environ)


def _inherited() -> dict[str, str]:
    """The variables of the agents' homes and options, and those that say where the store and tmux are."""
    environment = _RecordedEnvironment()
    names = ["PATH", "XDG_DATA_HOME"]
    for agent in installed().values():
        agent.default_homes(environment, Path.home())
        names += (name for option in agent.options for name in option.variables)
    for name in names:
        environment.get(name)
    return environment.looked_up


def _run(commands: Commands) -> None:
    for command in commands:
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        except OSError as error:
            raise click.ClickException(
                f"Cannot run {command[0]}: {error.strerror}. Without it, run `runfall --no-open` in tmux."
            ) from None
        if done.returncode:
            raise click.ClickException(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
