"""A real `nats-server` on loopback, and a real `runfall forward`, each in its own process.

with Broker(tmp_path) as broker, Forwarder(tmp_path / "laptop", broker.url, "laptop") as laptop:
    with Server(tmp_path, "--nats", broker.url) as dashboard:
        laptop.writer().prompt("Hello")
"""

import asyncio
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nats

from runfall.demo.writers.claude_code import ClaudeCodeWriter
from tests.support.server import DEADLINE, runfall_command, scratch_environment, wait_for


class Daemon:
    """A background process whose HOME and log are in `folder`."""

    def __init__(self, folder, name, **variables):
        self.process = None
        self._env = scratch_environment(Path(folder) / f"{name}-home", **variables)
        self._log = Path(folder) / f"{name}.log"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    @property
    def output(self):
        """The process's output since its last start."""
        return self._log.read_text("utf-8")

    def wait_to_print(self, text):
        def has_printed():
            assert self.process.poll() is None, self.output
            return text in self.output

        wait_for(has_printed, repr(text))

    def _launch(self, command, ready):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, env=self._env, stdout=log, stderr=log)
        try:
            self.wait_to_print(ready)
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        """Sends SIGTERM, and returns the exit code."""
        self.process.terminate()
        return self.process.wait(DEADLINE)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Broker(Daemon):
    """A nats-server that keeps its port and streams across restarts. `config` is added to its settings."""

    def __init__(self, folder, config="", *, jetstream=True, **variables):
        super().__init__(folder, "nats", **variables)
        self.port = -1
        self._config = Path(folder) / "nats.conf"
        store = f'jetstream {{ store_dir: "{Path(folder).as_posix()}/nats-data" }}' if jetstream else ""
        self._config.write_text(f"{store}\n{config}\n")

    @property
    def url(self):
        return f"nats://127.0.0.1:{self.port}"

    def start(self):
        program = shutil.which("nats-server") or shutil.which("nats-server", path="/usr/sbin")
        assert program, "nats-server is not on PATH: install it"
        self._launch(
            [program, "-c", self._config, "-a", "127.0.0.1", "-p", str(self.port)], "Server is ready"
        )
        self.port = int(re.search(r"client connections on 127.0.0.1:(\d+)", self.output)[1])
        return self

    def ask(self, request):
        """Returns what `await request(jetstream)` gives."""
        return self.with_client(lambda client: request(client.jetstream(timeout=DEADLINE)))

    def with_client(self, request):
        """Returns what `await request(client)` gives."""

        async def connected():
            async with await nats.connect(self.url) as client:
                return await request(client)

        with ThreadPoolExecutor(1) as pool:  # a browser's event loop may be running on this thread
            return pool.submit(asyncio.run, connected()).result()


class Forwarder(Daemon):
    """A `runfall forward` that reads Claude Code's data from `agent_home`."""

    def __init__(self, folder, url, name, *arguments, python=sys.executable):
        super().__init__(folder, "forwarder")
        self.agent_home = Path(folder) / "claude"
        self.data_dir = Path(folder) / "forwarder-data"
        (self.agent_home / "projects").mkdir(parents=True)
        places = ["--claude-code", self.agent_home, "--data-dir", self.data_dir]
        self._command = runfall_command(
            "forward", "--nats", url, "--name", name, *places, *arguments, python=python
        )

    def start(self):
        return self._launch(self._command, "runfall forwards to")

    def writer(self, title="A session", **options):
        return ClaudeCodeWriter(self.agent_home, title=title, **options)
