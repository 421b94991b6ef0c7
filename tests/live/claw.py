"""A real OpenClaw gateway on a stage, a client that sends it prompts, and a stand-in for Telegram."""

import itertools
import json
import os
import re
import signal
import ssl
import subprocess
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from runfall.agents.openclaw.gateway.handshake import connect_params
from tests.live.installs import Install
from tests.live.models import Handler, MessagesModel
from tests.support.gateway import TOKEN, signed_claim, to_base64url
from tests.support.server import wait_for

PORT = 18789  # free, since the sandbox has a network of its own
URL = f"ws://127.0.0.1:{PORT}"
PERSON = {"id": 777, "is_bot": False, "first_name": "Dev"}
BOT = {"id": 1, "is_bot": True, "first_name": "Scripted", "username": "scripted_bot"}
QUOTED = re.compile(r"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?<<<END_OPENCLAW_INTERNAL_CONTEXT>>>")
QUIET = {
    f"OPENCLAW_{name}": "1"
    for name in ("NO_RESPAWN", "DISABLE_BONJOUR", "NO_AUTO_UPDATE", "SKIP_CANVAS_HOST")
}
PATIENCE = 600  # a gateway can take minutes to start on a busy machine


class WithoutWhatsApp(Install):
    """February's release takes `libsignal` from GitHub. Only WhatsApp uses it, so an empty one will do."""

    def fetch(self):
        if not self.folder.exists():
            (self.folder / "stub").mkdir(parents=True)
            (self.folder / "stub/package.json").write_text('{"name": "libsignal", "version": "0.0.0"}')
            manifest = {"dependencies": {"libsignal": "file:stub"}, "overrides": {"libsignal": "$libsignal"}}
            (self.folder / "package.json").write_text(json.dumps(manifest))
        super().fetch()


class BusyHandler(Handler):
    def do_POST(self):  # noqa: N802 - named by http.server
        if not self.server.is_busy:
            super().do_POST()
            return
        self.rfile.read(int(self.headers["content-length"]))
        error = {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down"}}
        self.send_response(429)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(error).encode())


class ClawModel(MessagesModel):
    is_busy = False  # it then answers 429

    def __init__(self, script):
        super().__init__(script)
        self.RequestHandlerClass = BusyHandler

    def stream(self, step, request):
        time.sleep(2)  # a bar that spans its whole run keeps its width, as the scale grows with it
        return super().stream(step, request)

    def user_messages(self, request):
        """The gateway quotes its subagents' tasks to the parent, and such a quote is no prompt."""
        return [QUOTED.sub("", json.dumps(message)) for message in super().user_messages(request)]


class RealGateway:
    def __init__(self, stage, install, model_url, telegram=None, bind="loopback", **sections):
        """`sections` are merged into those of its `openclaw.json`."""
        self.stage, self.package = stage, install.find("openclaw")
        self.key = Ed25519PrivateKey.generate()
        self.process = None
        self.url = URL
        config = self.config(model_url, telegram, bind)
        for name, section in sections.items():
            config[name] = config.get(name, {}) | section
        if "tls" in config["gateway"]:
            self.url = URL.replace("ws:", "wss:")
        stage.write(".openclaw/openclaw.json", json.dumps(config))
        for script in self.package.glob("scripts/postinstall-bundled-plugins.mjs"):
            subprocess.run(["node", script], cwd=self.package, check=True)

    def config(self, model_url, telegram, bind):
        model = {"id": "scripted", "name": "Scripted", "contextWindow": 200_000, "maxTokens": 4096}
        provider = {"baseUrl": model_url, "apiKey": "none", "api": "anthropic-messages", "models": [model]}
        defaults = {
            "model": {"primary": "local/scripted"},
            "workspace": str(self.stage.project),
            "skipBootstrap": True,
            "heartbeat": {"every": "0m"},
        }
        config = {
            "gateway": {
                "mode": "local",
                "port": PORT,
                "bind": bind,
                "controlUi": {"enabled": False},
                "auth": {"mode": "token", "token": TOKEN},
            },
            "update": {"checkOnStart": False},
            "discovery": {"mdns": {"mode": "off"}},
            "browser": {"enabled": False},
            "logging": {"file": str(self.stage.home / "tmp/openclaw.log")},
            "plugins": {"enabled": False},
            "models": {"mode": "replace", "providers": {"local": provider}},
            "agents": {"defaults": defaults},
        }
        if any("catalogRefresh" in page.read_text() for page in self.package.glob("docs/gateway/config*.md")):
            config["models"]["catalogRefresh"] = {"enabled": False}  # a key that it lacks would stop it
        if telegram:
            config["plugins"] = {"allow": ["telegram"], "slots": {"memory": "none"}}
            account = {"botToken": "1:none", "apiRoot": telegram.url, "allowFrom": [str(PERSON["id"])]}
            config["channels"] = {"telegram": {"enabled": True, "dmPolicy": "allowlist", **account}}
        return config

    def command(self, *arguments):
        return self.stage.start_agent("node", self.package / "openclaw.mjs", *arguments, **QUIET)

    def start(self):
        self.process = self.command("gateway", "run")
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError, WebSocketException):
                return self.request("sessions.list")
            time.sleep(1)
        raise AssertionError("the gateway did not start")

    def stop(self, how=signal.SIGTERM):
        os.killpg(self.process.pid, how)
        self.process.wait(PATIENCE)

    def send(self, prompt, key="agent:main:main"):
        self.request("chat.send", sessionKey=key, message=prompt, idempotencyKey=str(uuid.uuid4()))

    def converse(self, prompt, key, reply):
        """Waits for `reply` and the run's end, on one connection, as a busy gateway refuses new ones."""

        def is_over():
            history = exchange(socket, "chat.history", {"sessionKey": key})
            return reply in json.dumps(history) and not history["sessionInfo"]["hasActiveRun"]

        with self._admin() as socket:
            exchange(
                socket,
                "chat.send",
                {"sessionKey": key, "message": prompt, "idempotencyKey": str(uuid.uuid4())},
            )
            wait_for(is_over, "the reply")

    def request(self, method, **params):
        with self._admin() as socket:
            return exchange(socket, method, params)

    @contextmanager
    def approver(self):
        """Gives a function that allows the next command. A gateway asks only while such a client is there."""

        def approve():
            while (frame := json.loads(socket.recv(PATIENCE))).get("event") != "exec.approval.requested":
                pass
            exchange(
                socket, "exec.approval.resolve", {"id": frame["payload"]["id"], "decision": "allow-once"}
            )

        with self._admin("exec-approvals") as socket:
            yield approve

    @contextmanager
    def _admin(self, *capabilities):
        tls = None
        if self.url != URL:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        with connect(
            self.url,
            ssl=tls,
            proxy=None,
            max_size=None,
            max_queue=None,
            ping_interval=None,
            open_timeout=PATIENCE,
        ) as socket:
            challenge = json.loads(socket.recv(PATIENCE))["payload"]
            login = connect_params(self.key, TOKEN, challenge["nonce"], challenge["ts"])
            login["scopes"] = ["operator.admin", "operator.read", "operator.write"]
            login["caps"] += capabilities
            login["device"]["signature"] = to_base64url(self.key.sign(signed_claim(login)))
            exchange(socket, "connect", login)
            yield socket


def exchange(socket, method, params):
    socket.send(json.dumps({"type": "req", "id": method, "method": method, "params": params}))
    while (frame := json.loads(socket.recv(PATIENCE))).get("id") != method:
        pass
    if not frame["ok"] and frame["error"]["code"] == "UNAVAILABLE":
        raise ConnectionRefusedError(frame["error"]["message"])
    assert frame["ok"], frame
    return frame["payload"]


class Telegram(ThreadingHTTPServer):
    """Just enough of the Bot API to hand the gateway a direct message."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), TelegramHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.polled = threading.Event()
        self._inbox, self._ids = SimpleQueue(), itertools.count(1)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def say(self, text):
        assert self.polled.wait(PATIENCE)
        self._inbox.put({"update_id": next(self._ids), "message": self._message(PERSON, text)})

    def answer(self, method):
        if method == "getUpdates":
            self.polled.set()
            with suppress(Empty):
                return [self._inbox.get(timeout=1)]
            return []
        if method.startswith(("sendMessage", "editMessage")):
            return self._message(BOT, "sent")
        return {"getMe": BOT, "getWebhookInfo": {"url": "", "pending_update_count": 0}}.get(method, True)

    def _message(self, sender, text):
        chat = {"id": PERSON["id"], "type": "private", "first_name": PERSON["first_name"]}
        return {
            "message_id": next(self._ids),
            "date": int(time.time()),
            "from": sender,
            "chat": chat,
            "text": text,
        }


class TelegramHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("content-length") or 0))
        result = self.server.answer(self.path.partition("?")[0].rpartition("/")[2])
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"ok": True, "result": result}).encode())

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass
