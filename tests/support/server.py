"""A real `runfall serve` in its own process, on a free port, with a scratch HOME and no other environment.

with Server(tmp_path, "--claude-code", home) as server:
    server.wait_indexed()
    sessions = server.get("/api/sessions")["sessions"]
    with server.subscribe(session=sessions[0]["id"]) as subscriber:
        subscriber.until(lambda: subscriber.rows["calls"])
"""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import httpx
from websockets.sync.client import connect

KINDS = ("sessions", "runs", "calls", "messages", "alerts")
DEADLINE = 60


def wait_for(condition, what="the condition"):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {DEADLINE} s for {what}"
        time.sleep(0.02)
    return value


def scratch_environment(home, **more):
    home.mkdir(parents=True, exist_ok=True)
    needed = {name: os.environ[name] for name in ("PATH", "LD_PRELOAD", "SYSTEMROOT") if name in os.environ}
    return {**needed, "HOME": str(home), "USERPROFILE": str(home), "LANG": "C.UTF-8", **more}


def runfall_command(*arguments, python=sys.executable):
    return [python, "-m", "runfall", *map(str, arguments)]


class Program:
    """Runs any command, and collects its output for a test to wait on."""

    def __init__(self, folder, command, **variables):
        self._output = Path(folder) / "program.out"
        env = scratch_environment(Path(folder) / "program-home", **variables)
        with self._output.open("w") as output:
            self.process = subprocess.Popen(command, env=env, stdout=output)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def lines(self, count):
        """Waits for at least `count` lines of output, and returns all lines."""
        wait_for(lambda: self._output.read_text("utf-8").count("\n") >= count, f"{count} lines")
        return self._output.read_text("utf-8").splitlines()


class Client:
    """An HTTP and WebSocket client for the runfall on `port`."""

    def __init__(self, token=None):
        self.port = 0
        self.token = token
        self._http = httpx.Client(
            trust_env=False,
            timeout=DEADLINE,
            verify=False,  # loads no CA bundle
            limits=httpx.Limits(keepalive_expiry=1),  # well before the server closes an idle connection
        )

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def request(self, path, *, method="GET", headers=None, **parameters):
        """Returns the response, whatever its status. The token is sent unless `headers` are given."""
        headers = self._authorization() if headers is None else headers
        return self._http.request(method, self.url + path, params=parameters or None, headers=headers)

    def get(self, path, **parameters):
        response = self.request(path, **parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def get_all(self, path, name, **parameters):
        """The rows of every page of a list."""
        page = self.get(path, **parameters)
        rows = page[name]
        while page["next"]:
            page = self.get(path, **parameters, after=page["next"])
            rows += page[name]
        return rows

    def wait_indexed(self):
        wait_for(lambda: not self.get("/api/status")["indexing"], "indexing to end")
        return self

    def subscribe(self, **parameters):
        return Subscriber(f"ws://127.0.0.1:{self.port}/ws", parameters, self._authorization()).connect()

    def _authorization(self):
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}


class Server(Client):
    """A server process whose HOME, data and log are in `folder`. It keeps its port across restarts."""

    def __init__(self, folder, *arguments, command="serve", env=None, token=None, python=sys.executable):
        super().__init__(token)
        self._python = python
        self.home = Path(folder) / "server-home"
        self.data_dir = Path(folder) / "server-data"
        self.process = None
        self.before_exec = None  # called in the child process, to set resource limits
        self._log = Path(folder) / "server.log"
        self._arguments = [command, "--no-open", *arguments, *(["--token", token] if token else [])]
        if command == "serve":
            self._arguments += ["--data-dir", self.data_dir]
        self._env = scratch_environment(self.home, **(env or {}))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self._http.close()
        self.stop()

    @property
    def output(self):
        """The server's output since its last start."""
        return self._log.read_text("utf-8")

    def start(self):
        command = runfall_command(*self._arguments, "--port", self.port, python=self._python)
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command, env=self._env, cwd=self.home, stdout=log, stderr=log, preexec_fn=self.before_exec
            )
        try:
            self.port = int(wait_for(self._announced_port, "the server to print its URL")[1])
            if made := re.search(r"\?token=(\S+)", self.output):
                self.token = made[1]
            assert wait_for(self._health, "the server to answer").is_success, self.output
        except BaseException:
            self.kill()
            raise
        return self

    def _health(self):
        assert self.process.poll() is None, self.output
        with suppress(httpx.TransportError):  # a server restarts if it finds its store corrupt
            return self.request("/healthz")

    def _announced_port(self):
        assert self.process.poll() is None, self.output
        return re.search(r"(?:http://[\d.]+:|port )(\d+)\D", self.output)

    def stop(self):
        """Sends SIGTERM, and returns the exit code."""
        self.process.terminate()
        try:
            return self.process.wait(DEADLINE)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.stop()
        return self.start()


class Replica:
    """Applies frames as the API's contract says that a client must. The result is `rows[kind][id]`."""

    def __init__(self):
        self.rows = {kind: {} for kind in KINDS}
        self.frames = []
        self.cursor = None

    def apply(self, frame):
        if frame["type"] == "snapshot":
            self.rows = {kind: {} for kind in KINDS}
        for kind in KINDS:
            self.rows[kind].update((row["id"], row) for row in frame[kind])
        for removal in frame["removed"]:
            self._remove(removal)
        self.frames.append(frame)
        self.cursor = frame["cursor"]
        return frame

    def _remove(self, removal):
        self.rows[removal["kind"]].pop(removal["id"], None)
        if removal["kind"] == "sessions":
            for kind, rows in self.rows.items():
                self.rows[kind] = {
                    id: row for id, row in rows.items() if row.get("session_id") != removal["id"]
                }


class Subscriber(Replica):
    def __init__(self, url, parameters, headers):
        super().__init__()
        self._url, self._parameters, self._headers = url, parameters, headers
        self.socket = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def connect(self):
        """Resumes from the last cursor, if there is one."""
        query = urlencode(self._parameters | ({"since": self.cursor} if self.cursor else {}))
        self.socket = connect(
            f"{self._url}?{query}",
            additional_headers=self._headers,
            proxy=None,
            max_size=1_000_000,
            max_queue=None,
            open_timeout=DEADLINE,
        ).__enter__()
        return self

    def close(self):
        self.socket.close()

    def receive(self):
        return self.apply(json.loads(self.socket.recv(DEADLINE)))

    def catch_up(self):
        """Reads up to the next frame without `more`."""
        while self.receive()["more"]:
            pass
        return self

    def until(self, condition):
        """Reads frames until the condition holds, and returns its value."""
        deadline = time.monotonic() + DEADLINE
        while not (value := condition()):
            assert time.monotonic() < deadline, f"waited {DEADLINE} s; the last frame was {self.frames[-1:]}"
            self.receive()
        return value
