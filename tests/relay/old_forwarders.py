"""Records what a release's forwarder sends, which later dashboards must read: `scripts/make-relay-fixture`.

A recording holds the stream's `messages` and one `heartbeat`. It also holds what that release's own dashboard
made of them: the `alerts` while the forwarder ran, and the `sessions` once it had stopped.
"""

import base64
import json
import lzma
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from runfall.demo.writers.transcript import Shell
from runfall.relay import wire
from runfall.relay.connection import STREAM
from tests.agents.claude_code import recordings
from tests.support.broker import Broker, Forwarder
from tests.support.server import DEADLINE, Server, runfall_command, scratch_environment, wait_for

FOLDER = Path(__file__).parents[1] / "fixtures/relay"


def sessions_on(dashboard):
    """Each session by id, as it is exported, with its messages."""
    sessions = {}
    for listed in dashboard.get_all("/api/sessions", "sessions"):
        path = f"/api/sessions/{listed['id']}"
        (session,) = (
            each for each in dashboard.get(f"{path}/export")["sessions"] if each["id"] == listed["id"]
        )
        sessions[session["id"]] = {**session, "messages": dashboard.get_all(f"{path}/messages", "messages")}
    return sessions


def _as_json(message):
    return {
        "subject": message.subject,
        "headers": message.headers,
        "data": base64.b64encode(message.data).decode(),
    }


async def _stream_messages(jetstream):
    last_seq = (await jetstream.stream_info(STREAM)).state.last_seq
    return [_as_json(await jetstream.get_msg(STREAM, seq)) for seq in range(1, last_seq + 1)]


async def _next_heartbeat(client):
    heartbeats = await client.subscribe(wire.HEARTBEATS)
    return _as_json(await heartbeats.next_msg(DEADLINE))


def _runfall(home, *arguments):
    command = runfall_command(*arguments)
    return subprocess.run(
        command, env=scratch_environment(home), check=True, capture_output=True, text=True
    ).stdout


def record(scratch):
    """Forwards a real recording, a waiting session and a forgotten one. Large batches come in parts."""
    with Broker(scratch, "max_payload: 4096") as broker:
        laptop = Forwarder(scratch / "laptop", broker.url, "laptop")
        recordings.write(laptop.agent_home, recordings.transcripts_of("2.1.358"))
        with laptop, Server(scratch / "early", "--nats", broker.url) as early:
            forgotten, waiting = laptop.writer("Forgotten"), laptop.writer("Waiting")

            def is_shown():
                return early.get("/api/sessions", native_id=forgotten.native_id)["sessions"]

            forgotten.prompt("Forget this")
            wait_for(is_shown)
            _runfall(scratch, "forget", forgotten.native_id, "--data-dir", laptop.data_dir)
            wait_for(lambda: not is_shown())
            waiting.prompt("Deploy it")
            waiting.ask(Shell("make deploy"))
            heartbeat = broker.with_client(_next_heartbeat)
            alerts = wait_for(lambda: early.get("/api/alerts")["alerts"])
            laptop.stop()
        with Server(scratch / "late", "--nats", broker.url) as late:
            sessions = sessions_on(late.wait_indexed())
        messages = broker.ask(_stream_messages)
    return {"messages": messages, "heartbeat": heartbeat, "alerts": alerts, "sessions": sessions}


if __name__ == "__main__":
    with TemporaryDirectory() as folder, mock.patch.object(sys, "executable", sys.argv[1]):
        text, version = json.dumps(record(Path(folder))), _runfall(Path(folder), "--version").split()[-1]
    assert folder not in text, "the recording names this machine's folder"
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{version}.json.xz").write_bytes(lzma.compress(text.encode()))
