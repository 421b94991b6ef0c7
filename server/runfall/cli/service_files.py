"""The files and commands by which systemd and launchd keep runfall running."""

import os
import plistlib
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import click

Commands = Sequence[Sequence[str]]


class Launch(NamedTuple):
    """How to start runfall. Anyone can see a process's arguments, so secrets are in `environment`."""

    arguments: Sequence[str]
    environment: Mapping[str, str]


class Manager(Protocol):
    paths: Sequence[Path]  # the first is the service itself
    start: Commands
    stop: Commands
    after_removal: Commands
    advice: str

    def contents(self, launch: Launch) -> Sequence[bytes]:
        """What each of `paths` holds."""


class Systemd:
    UNIT = "runfall.service"

    def __init__(self) -> None:
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.paths: Sequence[Path] = [config / "systemd/user" / self.UNIT, config / "runfall/service.env"]
        systemctl = ["systemctl", "--user"]
        self.after_removal: Commands = [[*systemctl, "daemon-reload"]]
        self.start: Commands = [
            *self.after_removal,
            [*systemctl, "enable", self.UNIT],
            [*systemctl, "restart", self.UNIT],
        ]
        self.stop: Commands = [[*systemctl, "disable", "--now", self.UNIT]]
        self.advice = (
            "See its log with `journalctl --user -u runfall`. "
            "To keep it running while you are logged out, run `loginctl enable-linger`."
        )

    def contents(self, launch: Launch) -> Sequence[bytes]:
        unit = [
            "[Unit]",
            "Description=runfall, a live monitor for coding agents",
            "",
            "[Service]",
            # The colon turns off the expansion of variables.
            f"ExecStart=:{' '.join(map(_unit_word, launch.arguments))}",
            f"EnvironmentFile={str(self.paths[1]).replace('%', '%%')}",
            "Restart=on-failure",
            "RestartSec=5",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        variables = [f"{name}={_quoted(value, '$`')}" for name, value in launch.environment.items()]
        return [os.fsencode("\n".join([*lines, ""])) for lines in (unit, variables)]


class Launchd:
    LABEL = "runfall"

    def __init__(self) -> None:
        plist = Path.home() / "Library/LaunchAgents" / f"{self.LABEL}.plist"
        self._log = Path.home() / "Library/Logs/runfall.log"
        self.paths: Sequence[Path] = [plist]
        self.start: Commands = [["launchctl", "load", "-w", str(plist)]]
        self.stop: Commands = [["launchctl", "unload", str(plist)]]
        self.after_removal: Commands = []
        self.advice = f"Its log is {self._log}."

    def contents(self, launch: Launch) -> Sequence[bytes]:
        job = {
            "Label": self.LABEL,
            "ProgramArguments": list(launch.arguments),
            "EnvironmentVariables": dict(launch.environment),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "StandardOutPath": str(self._log),
            "StandardErrorPath": str(self._log),
            "Umask": 0o077,  # the log may hold the token
        }
        return [plistlib.dumps(job)]


def system_manager() -> Manager:
    if sys.platform == "win32":
        raise click.ClickException(
            "This needs systemd or launchd. On Windows, start runfall from Task Scheduler."
        )
    return Launchd() if sys.platform == "darwin" else Systemd()


def _unit_word(word: str) -> str:
    return word if re.fullmatch(r"[\w./=:,-]+", word, re.ASCII) else _quoted(word.replace("%", "%%"))


def _quoted(text: str, also_special: str = "") -> str:
    return '"' + re.sub(rf'[\\"{also_special}]', r"\\\g<0>", text) + '"'
