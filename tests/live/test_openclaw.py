"""runfall is given only the gateway's URL, except where a test says otherwise."""

import hashlib
import json
import re
import signal
import ssl
import subprocess

import pytest
from playwright.sync_api import expect

from tests.agents.openclaw.entries import outline
from tests.live.claw import PATIENCE, PORT, URL, ClawModel, RealGateway, Telegram, WithoutWhatsApp
from tests.live.installs import Install
from tests.live.models import Call
from tests.support import server
from tests.support.gateway import TOKEN
from tests.support.server import runfall_command, scratch_environment, wait_for

FEBRUARY = WithoutWhatsApp("openclaw@2026.2.17", ("--legacy-peer-deps",))
SEPTEMBER = Install("openclaw@2026.9.6", ("--legacy-peer-deps",))
INSTALLS = [FEBRUARY, SEPTEMBER]
ELSEWHERE = "192.0.2.1"  # given to the sandbox's own interface

both_releases = pytest.mark.parametrize("install", INSTALLS, ids=["february", "september"])


@pytest.fixture(autouse=True)
def _patience(monkeypatch):
    monkeypatch.setattr(server, "DEADLINE", PATIENCE / 2)


def command(stage, call_id, then=""):
    return Call(call_id, "exec", {"command": stage.held(call_id) + then, "yieldMs": 120_000})


def start(stage, install, script, *sources, telegram=None, **sections):
    gateway = RealGateway(stage, install, stage.serve_model(ClawModel(script)), telegram, **sections)
    stage.start_runfall("--gateway", URL, "--gateway-token", TOKEN, *sources)
    gateway.start()
    wait_for(lambda: gateway_state(stage) == "ok", "the connection")
    return gateway


def gateway_status(stage):
    return next(
        source for source in stage.server.get("/api/status")["sources"] if source["name"] == "gateway:default"
    )


def gateway_state(stage):
    return gateway_status(stage)["state"]


def finished_runs(stage, call_id):
    path = f"/api/sessions/{stage.call(call_id)['session_id']}"
    wait_for(lambda: stage.server.get(path)["state"] == "idle", "the run's end")
    return outline(stage.server.get(f"{path}/runs"))[::-1]


def export(stage, token):
    environment = scratch_environment(stage.folder / "export-home", OPENCLAW_GATEWAY_TOKEN=token)
    return subprocess.run(
        runfall_command("export", "--gateway", URL), env=environment, capture_output=True, text=True
    )


@both_releases
def test_bars_grow_before_and_after_a_restart_of_the_gateway(stage, install):
    script = {
        "Build the shop": [[command(stage, "build")], [command(stage, "lint", "; exit 3")], "Lint failed."],
        "Ship the shop": [[command(stage, "ship")], "Shipped."],
    }
    gateway = start(stage, install, script)
    gateway.send("Build the shop")
    assert stage.watch_bar("build")["approximate"] == (install is FEBRUARY)
    assert stage.watch_bar("lint", ends="error")["exit_code"] == 3
    finished_runs(stage, "lint")

    gateway.stop()
    wait_for(lambda: gateway_state(stage) != "ok", "the drop")
    gateway.start()
    wait_for(lambda: gateway_state(stage) == "ok", "the new connection")
    gateway.send("Ship the shop")
    stage.watch_bar("ship")

    expected = [("Build the shop", "ok", ["build", "lint"]), ("Ship the shop", "ok", ["ship"])]
    assert finished_runs(stage, "ship") == expected
    assert TOKEN not in stage.server.output

    (session,) = json.loads(export(stage, TOKEN).stdout)["sessions"]
    assert outline(session) == expected
    assert "refused the token" in export(stage, "not-the-token").stderr


@both_releases
def test_with_storage_too_a_subagent_is_linked_and_a_crash_interrupts_its_call(stage, install):
    task = {"task": "Count the stock", "label": "stock"}
    spawn = Call("spawn", "sessions_spawn", task)
    if install is SEPTEMBER:
        spawn = Call("spawn", "tool_call", {"id": "sessions_spawn", "args": task})
    script = {
        "Check the shop": [[spawn], "Delegated."],
        "Count the stock": [[command(stage, "count")], "Counted."],
        "Close the shop": [[command(stage, "close")]],
    }
    gateway = start(stage, install, script, "--openclaw", stage.home / ".openclaw")
    gateway.send("Check the shop")
    child = stage.call("count")["session_id"]
    wait_for(lambda: stage.call("spawn")["child_session_id"] == child, "the link")
    stage.watch_bar("count")
    messages = f"/api/sessions/{stage.call('spawn')['session_id']}/messages"
    wait_for(lambda: "Noted." in [row["text"] for row in stage.server.get(messages)["messages"]], "the wake")
    assert finished_runs(stage, "spawn") == [("Check the shop", "ok", ["spawn"])]

    gateway.send("Close the shop")
    stage.call("close")
    gateway.stop(signal.SIGKILL)
    stage.release("close")
    gateway.start()
    wait_for(lambda: stage.call("close")["status"] == "interrupted", "the call to be given up")
    assert stage.call("close")["end_ts"] is None


def test_a_run_that_comes_from_a_channel_has_measured_bars(stage):
    telegram = Telegram()
    stage.serve_model(telegram)
    start(stage, SEPTEMBER, {"Open the shop": [[command(stage, "open")], "Open."]}, telegram=telegram)
    telegram.say("Open the shop")

    assert not stage.watch_bar("open")["approximate"]
    assert finished_runs(stage, "open") == [("Open the shop", "ok", ["open"])]


@both_releases
def test_from_another_address_the_command_that_runfall_shows_pairs_it(stage, install):
    subprocess.run(["ip", "address", "replace", f"{ELSEWHERE}/32", "dev", "lo"], check=True)
    gateway = RealGateway(stage, install, stage.serve_model(ClawModel({})), bind="lan")
    gateway.start()
    stage.start_runfall("--gateway", f"ws://{ELSEWHERE}:{PORT}", "--gateway-token", TOKEN)
    shown = wait_for(
        lambda: re.search(r"run: openclaw (.*)", gateway_status(stage)["fix"] or ""), "the command"
    )

    assert gateway.command(*shown[1].split()).wait(PATIENCE) == 0
    wait_for(lambda: gateway_state(stage) == "ok", "the connection")


def sessions(stage):
    return stage.server.get("/api/sessions")["sessions"]


def alert(stage, kind):
    return wait_for(
        lambda: next(
            (each for each in stage.server.get("/api/alerts")["alerts"] if each["kind"] == kind), None
        ),
        f"an alert of the kind {kind}",
    )


def test_an_approval_needs_you_then_output_comes_then_the_gateway_goes(stage):
    stage.write("shop/stock.log", "12 apples\n")
    script = {
        "Watch the stock": [[Call("watch", "exec", {"command": "tail -f stock.log", "yieldMs": 120_000})]]
    }
    asking = {"exec": {"host": "gateway", "security": "allowlist", "ask": "always"}}
    gateway = start(stage, SEPTEMBER, script, tools=asking)
    with gateway.approver() as approve:
        gateway.send("Watch the stock")
        assert "tail -f stock.log" in alert(stage, "waiting")["text"]
        approve()
        wait_for(
            lambda: (stage.call("watch")["progress"] or {}).get("last_line") == "12 apples", "its output"
        )
    assert (sessions(stage)[0]["state"], bool(stage.call("watch")["exec_ts"])) == ("working", True)

    gateway.stop(signal.SIGKILL)
    wait_for(lambda: sessions(stage)[0]["unreachable"], "the session to be unreachable")
    assert sessions(stage)[0]["state"] == "stale"
    gateway.start()
    wait_for(lambda: not sessions(stage)[0]["unreachable"], "the session to recover")
    wait_for(lambda: stage.call("watch")["status"] == "interrupted", "the call to be given up")


def test_requests_that_are_refused_are_retrying_and_then_the_run_fails(stage):
    model = ClawModel({})
    model.is_busy = True
    gateway = RealGateway(stage, SEPTEMBER, stage.serve_model(model))
    gateway.start()
    stage.start_runfall("--gateway", URL, "--gateway-token", TOKEN)
    wait_for(lambda: gateway_state(stage) == "ok", "the connection")
    gateway.send("Open the shop")
    assert "rate limit" in alert(stage, "retrying")["text"]
    assert alert(stage, "failed")["text"].startswith("Failed: ")


def test_a_pinned_gateway_with_a_password_gives_archived_history_and_nothing_incognito(stage):
    script = {
        "Count the stock": ["Counted."],
        "Plan the surprise": ["Planned."],
        "Close the shop": ["Closed."],
    }
    settings = {"auth": {"mode": "password", "password": TOKEN}, "tls": {"enabled": True}}
    gateway = RealGateway(stage, SEPTEMBER, stage.serve_model(ClawModel(script)), gateway=settings)
    gateway.start()
    old = gateway.request("sessions.create")
    gateway.converse("Count the stock", old["key"], "Counted.")
    gateway.request("sessions.patch", key=old["key"], archived=True, expectedSessionId=old["sessionId"])

    certificate = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", PORT)))
    url = f"{gateway.url}#fingerprint={hashlib.sha256(certificate).hexdigest()}&password={TOKEN}"
    stage.start_runfall("--gateway", url)
    wait_for(lambda: stage.server.get("/api/search", q="Counted")["hits"], "the archived session")

    gateway.converse(
        "Plan the surprise", gateway.request("sessions.create", incognito=True)["key"], "Planned."
    )
    gateway.send("Close the shop")
    wait_for(lambda: stage.server.get("/api/search", q="Closed")["hits"], "the run after it")
    stored = b"".join(path.read_bytes() for path in stage.folder.rglob("runfall.db*"))
    assert [word in stored for word in (b"Close the shop", b"surprise", b"incognito")] == [True, False, False]


def test_a_new_store_gets_a_finished_subagent_and_serves_it_once_the_gateway_is_gone(stage):
    task = {"task": "Count the stock", "label": "stock"}
    script = {
        "Check the shop": [
            [Call("spawn", "tool_call", {"id": "sessions_spawn", "args": task})],
            "Delegated.",
        ],
        "Count the stock": [[Call("count", "exec", {"command": "echo 12"})], "Counted."],
    }
    gateway = RealGateway(stage, SEPTEMBER, stage.serve_model(ClawModel(script)))
    gateway.start()
    gateway.converse("Check the shop", "agent:main:main", "Noted.")
    assert "In OPENCLAW_GATEWAY_TOKEN, replace it" in export(stage, "not-the-token").stderr

    stage.start_runfall("--gateway", f"den={URL}", "--gateway-token", TOKEN)
    wait_for(lambda: stage.call("spawn")["background"]["status"] == "ok", "the subagent's end")
    assert stage.call("count")["session_id"] == stage.call("spawn")["child_session_id"]

    gateway.stop()
    wait_for(lambda: all(each["unreachable"] for each in sessions(stage)), "the sessions to be unreachable")
    stage.page.goto(f"{stage.server.url}/#/sessions/{stage.call('spawn')['session_id']}/chat")
    expect(stage.page.locator(".chat")).to_contain_text("Delegated.", timeout=PATIENCE * 100)
    expect(stage.page.locator(".session-name", has_text="Main · den")).to_be_visible()
