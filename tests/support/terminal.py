"""Runs a command with a real terminal as its output."""

import os
import pty
import select
import subprocess

import click

from tests.support.server import DEADLINE, scratch_environment


class Terminal:
    def __init__(self, folder, command, **variables):
        self._screen, line = pty.openpty()
        self._shown = b""
        env = scratch_environment(folder / "terminal-home", COLUMNS="200", **variables)
        self.process = subprocess.Popen(command, env=env, stdin=line, stdout=line, stderr=line)
        os.close(line)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._screen)

    def until(self, text):
        """Waits until `text` is shown, and returns all lines so far, without colours."""
        while text.encode() not in self._shown:
            assert select.select([self._screen], [], [], DEADLINE)[0], self._shown
            self._shown += os.read(self._screen, 4096)
        return click.unstyle(self._shown.decode(errors="replace")).splitlines()
