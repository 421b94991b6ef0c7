"""An OpenClaw gateway that replays a recording over a real WebSocket, and checks the client's signature.

with Gateway("2026.9.6") as gateway:  # run `runfall --gateway gateway.url --gateway-token TOKEN`
    gateway.wait_watched()
    gateway.play(until=call_event("toolu_a1", "start"))
    gateway.send("session.tool", payload)  # or any frame of your own, as a benchmark would
"""

import base64
import hashlib
import json
import threading
import uuid
from contextlib import suppress

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.gateway_recording import Recording
from tests.support.server import wait_for

TOKEN = "s3cret-gateway-token"


def to_base64url(raw):
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def signed_claim(login):
    client, device = login["client"], login["device"]
    who = ["v2", device["id"], client["id"], client["mode"], login["role"], ",".join(login["scopes"])]
    return "|".join([*who, str(device["signedAt"]), login["auth"].get("token", ""), device["nonce"]]).encode()


def is_signed(login, nonce):
    device = login["device"]
    public, signature = (base64.urlsafe_b64decode(device[name] + "==") for name in ("publicKey", "signature"))
    try:
        Ed25519PublicKey.from_public_bytes(public).verify(signature, signed_claim(login))
    except InvalidSignature:
        return False
    return device["nonce"] == nonce and device["id"] == hashlib.sha256(public).hexdigest()


def call_event(call_id, phase):
    def matches(frame):
        payload = frame.get("payload", {})
        data = payload.get("data", {})
        return payload.get("stream") == "tool" and (data["toolCallId"], data["phase"]) == (call_id, phase)

    return matches


class RefusalError(Exception):
    def __init__(self, code, message, **details):
        self.error = {"code": code, "message": message, "details": details}


class Gateway:
    """A mock gateway. It answers with the history and sessions that the recorded one had at `now`."""

    def __init__(self, release, *, ssl=None, process_request=None):
        self.recording = Recording(release)
        self.hello = self.recording.hello()
        self.frames = self.recording.events()  # those yet to be played
        self.now = self.frames[0][0] - 1
        self.requests = []  # (method, params)
        self.refusals = {}  # by method
        self.archive_filters = () if self.recording.is_february else (True, "all")  # what it accepts
        self.secret_field = "token"  # or "password"
        self.history_allowed = threading.Event()
        self.history_allowed.set()
        self._clients = {}  # the last `seq` by socket
        self._lock = threading.Lock()
        self._server = serve(self._serve, "127.0.0.1", 0, ssl=ssl, process_request=process_request)
        self.url = f"{'wss' if ssl else 'ws'}://127.0.0.1:{self._server.socket.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.history_allowed.set()
        self._server.shutdown()
        self.drop()

    def asked(self, method):
        return [params for name, params in self.requests if name == method]

    def wait_watched(self):
        wait_for(lambda: self._clients, "a client to list the sessions")

    def play(self, until=lambda frame: False, *, silently=False):
        """Sends frames through the first that `until` matches. With `silently`, they are dropped instead."""
        while self.frames:
            self.now, frame = self.frames.pop(0)
            self.send(frame["event"], frame.get("payload"), numbered="seq" in frame, lost=silently)
            if until(frame):
                return
        self.now = self.recording.end_ts

    def play_for(self, ms):
        end = self.now + ms
        while self.frames and self.frames[0][0] <= end:
            self.play(until=lambda _: True)
        self.now = end

    def send(self, event, payload, *, numbered=True, lost=False):
        with self._lock:
            for socket in self._clients:
                self._clients[socket] += numbered
                seq = {"seq": self._clients[socket]} if numbered else {}
                if not lost:
                    _send(socket, json.dumps({"type": "event", "event": event, "payload": payload, **seq}))

    def send_raw(self, data):
        with self._lock:
            for socket in self._clients:
                _send(socket, data)

    def drop(self):
        """Closes every connection with no closing handshake, as a crash would."""
        with self._lock:
            clients, self._clients = self._clients, {}
        for socket in clients:
            socket.close_socket()

    def _serve(self, socket):
        nonce, admitted = str(uuid.uuid4()), False
        challenge = {
            "type": "event",
            "event": "connect.challenge",
            "payload": {"nonce": nonce, "ts": self.now},
        }
        with suppress(ConnectionClosed):
            socket.send(json.dumps(challenge))
            for data in socket:
                request = json.loads(data)
                self.requests.append((request["method"], request["params"]))
                if admitted:
                    threading.Thread(target=self._answer, args=(socket, request, nonce), daemon=True).start()
                elif not (
                    admitted := request["method"] == "connect" and self._answer(socket, request, nonce)
                ):
                    socket.close(1008)
        with self._lock:
            self._clients.pop(socket, None)

    def _answer(self, socket, request, nonce):
        try:
            outcome = {"ok": True, "payload": self._payload(request["method"], request["params"], nonce)}
        except RefusalError as refusal:
            outcome = {"ok": False, "error": refusal.error}
        with self._lock:
            _send(socket, json.dumps({"type": "res", "id": request["id"], **outcome}))
            if request["method"] == "sessions.list":
                self._clients.setdefault(socket, 0)
        return outcome["ok"]

    def _payload(self, method, params, nonce):
        if method in self.refusals:
            raise self.refusals[method]
        if method == "connect":
            return self._login(params, nonce)
        if method not in self.hello["features"]["methods"]:
            raise RefusalError("INVALID_REQUEST", "missing scope: operator.admin")
        if method == "sessions.list":
            if "archived" in params and params["archived"] not in self.archive_filters:
                raise RefusalError("INVALID_REQUEST", "invalid sessions.list params")
            return self.recording.session_list(self.now, params)
        if method == "chat.history":
            self.history_allowed.wait()
            if params["limit"] > 1000 or (
                self.recording.is_february and set(params) != {"sessionKey", "limit"}
            ):
                raise RefusalError("INVALID_REQUEST", "invalid chat.history params")
            return self.recording.history(self.now, params)
        return {"subscribed": True}

    def _login(self, login, nonce):
        protocol = self.hello["protocol"]
        if not login["minProtocol"] <= protocol <= login["maxProtocol"]:
            raise RefusalError("INVALID_REQUEST", "protocol mismatch", expectedProtocol=protocol)
        if not is_signed(login, nonce):
            raise RefusalError("INVALID_REQUEST", "device signature invalid")
        if (token := login["auth"].get(self.secret_field)) != TOKEN:
            raise RefusalError("INVALID_REQUEST", f"unauthorized: {self.secret_field} {token} does not match")
        return self.hello


def _send(socket, data):
    with suppress(ConnectionClosed):
        socket.send(data)
