"""The system's Firefox and WebKit, driven over WebDriver. Playwright needs its own builds of both."""

import itertools
import json
import os
import re
import shutil
import socket
from contextlib import suppress
from pathlib import Path

import httpx
from websockets.sync.client import connect

from tests.support.broker import Daemon
from tests.support.server import DEADLINE, wait_for

ENTER = "\ue007"


class WebDriverError(Exception):
    pass


class Browser(Daemon):
    """A subclass has `goto`, `evaluate`, and `_perform` for WebDriver's input actions."""

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def wait_to_show(self, selector, text=""):
        """Waits for a visible element that holds `text`, and returns its centre."""
        find = f"""(() => {{
          for (const element of document.querySelectorAll({json.dumps(selector)})) {{
            const {{ x, y, width, height }} = element.getBoundingClientRect();
            if (width && height && element.innerText.includes({json.dumps(text)}))
              return [Math.round(x + width / 2), Math.round(y + height / 2)];
          }}
          return null;
        }})()"""

        def centre():
            with suppress(WebDriverError):  # the document is being replaced
                return self.evaluate(find)

        return wait_for(centre, f"{selector} to show {text!r}")

    def click(self, selector):
        x, y = self.wait_to_show(selector)
        press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        move = {"type": "pointerMove", "x": x, "y": y}
        self._perform([{"type": "pointer", "id": "mouse", "actions": [move, *press]}])

    def type(self, keys):
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self._perform([{"type": "key", "id": "keyboard", "actions": strokes}])


class Firefox(Browser):
    """Speaks WebDriver BiDi, for which Firefox needs no driver. `errors` is what the page has logged."""

    def __init__(self, folder):
        super().__init__(folder, "firefox")
        self.errors = []
        self._profile = Path(folder) / "firefox-profile"
        self._ids = itertools.count()

    def start(self):
        program = os.environ.get("RUNFALL_TEST_FIREFOX")
        assert program, "No Firefox found. Install it, and run scripts/test."
        self._profile.mkdir()
        options = ["--headless", "--no-remote", "--profile", self._profile, "--remote-debugging-port", "0"]
        self._launch([program, *options], "BiDi listening")
        url = re.search(r"BiDi listening on (\S+)", self.output)[1]
        self._socket = connect(f"{url}/session", proxy=None, open_timeout=DEADLINE).__enter__()
        self._ask("session.new", capabilities={})
        self._ask("session.subscribe", events=["log.entryAdded"])
        self._tab = self._ask("browsingContext.create", type="tab")["context"]
        return self

    def __exit__(self, *_):
        self._socket.close()
        self.kill()

    def goto(self, url):
        self._ask("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, expression):
        script = {"expression": f"JSON.stringify({expression})", "awaitPromise": False}
        answer = self._ask("script.evaluate", target={"context": self._tab}, **script)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def _perform(self, actions):
        self._ask("input.performActions", context=self._tab, actions=actions)

    def _ask(self, method, **params):
        id = next(self._ids)
        self._socket.send(json.dumps({"id": id, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(DEADLINE))).get("id") != id:
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        if message["type"] != "success":
            raise WebDriverError(message)
        return message["result"]


class WebKit(Browser):
    """WebKitGTK's MiniBrowser. It has no headless mode, so it draws on `display`."""

    def __init__(self, folder, display):
        super().__init__(folder, "webkit", DISPLAY=display)

    def start(self):
        program = shutil.which("WebKitWebDriver")
        assert program, "WebKitWebDriver is not on PATH: install webkit2gtk-driver"
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._launch([program, "--host=127.0.0.1", f"--port={port}"], "")
        wait_for(lambda: _is_listening(port), "WebKit's driver")
        self._url = f"http://127.0.0.1:{port}/session"
        self._url += "/" + self._ask("", capabilities={})["sessionId"]
        self._ask("/window/rect", width=1400, height=900)
        return self

    def __exit__(self, *_):
        httpx.delete(self._url, timeout=DEADLINE)
        self.kill()

    def goto(self, url):
        self._ask("/url", url=url)

    def evaluate(self, expression):
        return self._ask("/execute/sync", script=f"return {expression}", args=[])

    def _perform(self, actions):
        self._ask("/actions", actions=actions)

    def _ask(self, path, **body):
        response = httpx.post(self._url + path, json=body, timeout=DEADLINE)
        if not response.is_success:
            raise WebDriverError(response.text)
        return response.json()["value"]


class Display(Daemon):
    """A virtual X screen."""

    def __init__(self, folder):
        super().__init__(folder, "xvfb")

    def start(self):
        assert shutil.which("Xvfb"), "Xvfb is not on PATH: install xvfb"
        self._launch(["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24"], "")
        self.name = ":" + wait_for(lambda: re.search(r"^(\d+)$", self.output, re.MULTILINE), "a display")[1]
        return self

    def __exit__(self, *_):
        self.stop()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
