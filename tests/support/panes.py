"""A real tmux server on a socket of the test's own, whose panes each run a sleeping process."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from runfall.model import Process


class Panes:
    def __enter__(self):
        self._folder = TemporaryDirectory()  # a socket's path must be short
        self.socket = str(Path(self._folder.name, "tmux"))
        self.first = self.add("new-session", "-s", "desk")
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")
        self._folder.cleanup()

    def tmux(self, *arguments):
        command = ["tmux", "-f", "/dev/null", "-S", self.socket, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def add(self, *how, command=("sleep", "600")):
        """Opens a pane behind the others, and returns its process as the probe would report it."""
        pid, pane, tty = self.tmux(*how, "-dPF", "#{pane_pid} #{pane_id} #{pane_tty}", *command).split()
        return Process(pid=int(pid), alive=True, tty=tty, tmux_pane=pane, tmux_socket=self.socket)

    def front(self):
        return self.tmux("display-message", "-p", "-t", "desk:", "#{pane_id}")
