import json
import subprocess
import time
from dataclasses import replace

import pytest

from runfall.ingest.retention import ask_to_forget
from runfall.source import HistoryError
from runfall.testing import truth_faults
from tests.agents.openclaw.entries import outline
from tests.agents.openclaw.gateway.watching import BRISK, MAIN, ON_DEMAND, watching
from tests.support.gateway import TOKEN, Gateway, RefusalError, call_event
from tests.support.gateway_recording import RELEASES, truth_of
from tests.support.pipeline import calls_of
from tests.support.server import DEADLINE, Server, runfall_command, scratch_environment, wait_for

FEBRUARY, JULY, SEPTEMBER, CHANNEL = RELEASES
GROUP = "agent:main:telegram:group:-100555"
READS = {"connect", "sessions.list", "sessions.subscribe", "sessions.messages.subscribe", "chat.history"}
FIRST_RUN = ("Wait three seconds, then read the notes.", "ok", ["toolu_a1", "toolu_a2"])


def chat(*states):
    return lambda frame: frame["event"] == "chat" and frame["payload"]["state"] in states


def shutdown(frame):
    return frame["event"] == "shutdown"


def long_after(gateway):
    gateway.play()
    gateway.now += 86_400_000


def first_run_is_whole(pipeline):
    return wait_for(
        lambda: [outline(each)[:1] for each in pipeline.export()] == [[FIRST_RUN]], "the first run"
    )


@pytest.mark.parametrize("release", RELEASES)
def test_a_gateway_alone_tells_the_truth_across_a_reset_and_a_restart(release, tmp_path):
    truth = truth_of(release)
    with Gateway(release) as gateway, watching(gateway, tmp_path) as pipeline:
        gateway.wait_watched()
        if release != CHANNEL:  # a reset empties history, so a replay must not outrun the polls
            gateway.history_allowed.clear()
            gateway.play(until=chat("aborted"))
            gateway.play_for(1000)
            gateway.history_allowed.set()
            pipeline.call("toolu_g1", "interrupted")
            wait_for(lambda: pipeline.calls()["toolu_g1"]["end_ts"])
            gateway.play(until=shutdown)
            pipeline.call("toolu_h1", "ok")
            gateway.drop()
            gateway.wait_watched()
        gateway.play()
        wait_for(lambda: not truth_faults(truth, pipeline.export()), "the truth")
        wait_for(lambda: {session["state"] for session in pipeline.export()} == {"idle"}, "rest")
        assert {call["approximate"] for call in pipeline.calls().values()} == {release == FEBRUARY}
        assert pipeline.state("ok").formats == [f"gateway protocol {gateway.hello['protocol']}"]
    assert {method for method, _ in gateway.requests} <= READS
    subscribed = {params["key"] for params in gateway.asked("sessions.messages.subscribe")}
    assert subscribed == (set() if release == FEBRUARY else {each["key"] for each in truth["sessions"]})


@pytest.mark.parametrize("release", [JULY, SEPTEMBER])
def test_a_call_that_ends_while_the_connection_is_down_is_closed_from_history(release, tmp_path):
    with Gateway(release) as gateway, watching(gateway, tmp_path) as pipeline:
        gateway.wait_watched()
        gateway.play(until=call_event("toolu_a1", "start"))
        opened = pipeline.call("toolu_a1", "open")
        gateway.refusals["connect"] = RefusalError("UNAVAILABLE", "gateway starting")
        gateway.drop()
        pipeline.state("connecting")
        gateway.play(until=chat("final"))
        assert pipeline.calls()["toolu_a1"]["status"] == "open"
        gateway.refusals.clear()
        assert pipeline.call("toolu_a1", "ok")["id"] == opened["id"]
        first_run_is_whole(pipeline)


@pytest.mark.parametrize(("release", "uptime_ms"), [(FEBRUARY, 1), (SEPTEMBER, None)])
def test_a_call_is_interrupted_if_the_gateway_is_younger_or_has_no_run(release, uptime_ms, tmp_path):
    with Gateway(release) as gateway, watching(gateway, tmp_path) as pipeline:
        gateway.wait_watched()
        gateway.play(until=chat("delta"))
        gateway.play_for(1500)
        pipeline.call("toolu_a1", "open")
        gateway.hello["snapshot"]["uptimeMs"] = uptime_ms
        gateway.recording.row_changes = {"hasActiveRun": False, "status": "killed"}
        gateway.drop()
        assert pipeline.call("toolu_a1", "interrupted")["end_ts"] is None


@pytest.mark.parametrize("sign", ["a gap", b"\xff{not json", '{"event": "session.tool", "payload": %s}'])
def test_lost_frames_are_made_good_from_history(sign, tmp_path):
    with Gateway(SEPTEMBER) as gateway, watching(gateway, tmp_path) as pipeline:
        pipeline.state("ok")
        gateway.send("tick", {"ts": gateway.now})
        gateway.play(until=chat("final"), silently=True)
        if sign == "a gap":
            gateway.send("tick", {"ts": gateway.now})
        else:
            nonsense = json.dumps({"sessionKey": MAIN, "sessionId": "x", "data": {"phase": "start"}})
            gateway.send_raw(sign % nonsense if isinstance(sign, str) else sign)
        first_run_is_whole(pipeline)
        assert pipeline.state("ok" if sign == "a gap" else "warning").skipped == (sign != "a gap")
    assert len(gateway.asked("connect")) == 1


def test_slow_history_holds_up_no_frame(tmp_path):
    with Gateway(SEPTEMBER) as gateway, watching(gateway, tmp_path) as pipeline:
        gateway.history_allowed.clear()
        gateway.wait_watched()
        gateway.play(until=call_event("toolu_a1", "start"))
        wait_for(lambda: gateway.asked("chat.history"))
        fetching = pipeline.fetch(MAIN)
        gateway.play(until=call_event("toolu_a2", "result"))
        pipeline.call("toolu_a2", "ok")
        assert not fetching.done()
        gateway.history_allowed.set()
        fetching.result(DEADLINE)
        assert "Starting the wait." in [row.text for row in pipeline.messages(pipeline.export()[0]["id"])]


def test_february_is_polled_while_a_run_is_active_and_not_after(tmp_path):
    with Gateway(FEBRUARY) as gateway, watching(gateway, tmp_path) as pipeline:
        gateway.wait_watched()
        gateway.play(until=chat("delta"))
        gateway.play_for(1000)
        assert pipeline.call("toolu_a1", "open")["approximate"]
        gateway.play(until=chat("final"))
        first_run_is_whole(pipeline)

        def polls_have_stopped():
            before = len(gateway.requests)
            time.sleep(BRISK.slowest_poll * 10)
            return len(gateway.requests) == before

        wait_for(polls_have_stopped)


def test_a_gateway_that_refuses_the_subscription_is_polled(tmp_path):
    with Gateway(JULY) as gateway:
        gateway.refusals["sessions.subscribe"] = RefusalError(
            "INVALID_REQUEST", "missing scope: operator.admin"
        )
        with watching(gateway, tmp_path) as pipeline:
            assert "history is polled" in pipeline.state("ok").detail


def test_a_gateway_that_stops_ticking_is_dropped(tmp_path):
    with Gateway(JULY) as gateway:
        gateway.hello["policy"]["tickIntervalMs"] = 20
        with watching(gateway, tmp_path):
            assert wait_for(lambda: len(gateway.asked("connect")) > 1)


def test_old_sessions_are_listed_and_each_is_fetched_once_when_it_is_asked_for(tmp_path):
    with Gateway(SEPTEMBER) as gateway:
        long_after(gateway)
        with watching(gateway, tmp_path, timeouts=ON_DEMAND) as pipeline:
            wait_for(lambda: len(pipeline.export()) == 3, "both pages of the list")
            assert wait_for(
                lambda: [each["title"] for each in pipeline.export() if each["parent_session_id"]]
            ) == ["survey"]
            (group,) = (each["native_id"] for each in pipeline.export() if each["key"] == GROUP)
            assert pipeline.fetch(GROUP, "one that was reset").result(DEADLINE) == group
            assert pipeline.fetch(GROUP, group, stored=True).result(DEADLINE) == group
            assert (gateway.asked("chat.history"), pipeline.calls()) == ([], {})
            pipeline.fetch(GROUP, group).result(DEADLINE)
            assert list(pipeline.calls()) == ["toolu_e1"]
            pipeline.restart().state("ok")
            pipeline.fetch(GROUP, group).result(DEADLINE)
            assert len(gateway.asked("chat.history")) == 1


def test_a_key_that_leaves_without_a_word_is_forgotten_and_is_new_if_it_returns(tmp_path):
    key, timeouts = "agent:main:cron:nightly:run:1", replace(BRISK, relist=0.02)
    news = {"sessionKey": key, "sessionId": "of the job"}
    with Gateway(SEPTEMBER) as gateway, watching(gateway, tmp_path, timeouts=timeouts) as pipeline:
        pipeline.state("ok")

        def subscriptions_after_news():
            gateway.send("sessions.changed", news)
            return gateway.asked("sessions.messages.subscribe").count({"key": key})

        assert wait_for(lambda: subscriptions_after_news() > 1, "a second subscription")


def test_history_that_cannot_be_had_is_an_error_unless_the_session_is_stored_or_not_its_own(tmp_path):
    with Gateway(SEPTEMBER) as gateway:
        long_after(gateway)
        gateway.refusals["chat.history"] = RefusalError("UNAVAILABLE", "busy")
        with watching(gateway, tmp_path, timeouts=ON_DEMAND) as pipeline:
            pipeline.state("ok")
            with pytest.raises(HistoryError, match=r"refused chat\.history: busy"):
                pipeline.fetch(GROUP).result(DEADLINE)
            group = wait_for(lambda: pipeline.fetch(GROUP, "any").result(DEADLINE))
            gateway.refusals["connect"] = RefusalError("INVALID_REQUEST", "unauthorized")
            pipeline.restart().state("error")
            with pytest.raises(HistoryError, match="refused the token"):
                pipeline.fetch(GROUP, group).result(DEADLINE)
            assert pipeline.fetch(GROUP, group, stored=True).result(DEADLINE) == group
            assert pipeline.fetch("agent:other:main", "elsewhere").result(DEADLINE) is None


def test_the_server_gives_a_keys_messages_from_a_named_gateway(tmp_path):
    with Gateway(JULY) as gateway:
        long_after(gateway)
        with Server(
            tmp_path, "--gateway", f"den={gateway.url}", env={"OPENCLAW_GATEWAY_TOKEN": TOKEN}
        ) as server:
            server.wait_indexed()
            messages = server.get(f"/api/servers/den/sessions/{GROUP}/messages")["messages"]
            assert TOKEN not in server.output + server.request("/api/status").text
    assert [row["role"] for row in messages] == ["user", "tool_call", "tool_result", "assistant"]


def test_export_fetches_every_listed_session_once_and_keeps_no_key(tmp_path):
    with Gateway(FEBRUARY) as gateway:
        long_after(gateway)
        command = runfall_command("export", "--gateway", f"{gateway.url}/#token={TOKEN}")
        done = subprocess.run(
            command, env=scratch_environment(tmp_path), capture_output=True, timeout=DEADLINE
        )
    calls = [
        call["native_id"] for session in json.loads(done.stdout)["sessions"] for call in calls_of(session)
    ]
    assert sorted(calls) == ["toolu_e1", "toolu_f2", "toolu_f3", "toolu_h1", "toolu_i1"]
    assert (done.returncode, len(gateway.asked("chat.history")), list(tmp_path.iterdir())) == (0, 3, [])


@pytest.mark.parametrize("command", ["export", "doctor"])
def test_a_single_pass_signs_with_the_key_that_was_kept(tmp_path, command):
    with Gateway(FEBRUARY) as gateway:
        long_after(gateway)
        with watching(gateway, tmp_path / "data") as pipeline:
            pipeline.state("ok")
        line = runfall_command(command, "--gateway", f"{gateway.url}/#token={TOKEN}")
        environment = scratch_environment(tmp_path) | {"RUNFALL_DATA_DIR": str(tmp_path / "data")}
        subprocess.run(line, env=environment, capture_output=True, timeout=DEADLINE, check=True)
    first, *_, last = gateway.asked("connect")
    assert first["device"]["id"] == last["device"]["id"]


@pytest.mark.parametrize(("release", "tells"), [(FEBRUARY, False), (SEPTEMBER, True)])
def test_a_gateway_that_sends_events_tells_liveness(tmp_path, release, tells):
    with Gateway(release) as gateway, watching(gateway, tmp_path) as pipeline:
        assert pipeline.state("ok").tells_liveness is tells


def has_checkpoint(pipeline):
    with pipeline.store.reader.transaction() as db:
        return db.execute("SELECT 1 FROM checkpoint_sessions").fetchone()


@pytest.mark.parametrize("release", [JULY, SEPTEMBER])
def test_new_work_shows_in_a_session_that_was_forgotten(release, tmp_path):
    with Gateway(release) as gateway, watching(gateway, tmp_path) as pipeline:
        gateway.wait_watched()
        gateway.play(until=chat("final"))
        first_run_is_whole(pipeline)
        (forgotten,) = pipeline.export()
        wait_for(lambda: has_checkpoint(pipeline))  # erasing it restarts the source
        logins = len(gateway.asked("connect"))
        request = ask_to_forget(tmp_path, forgotten["id"])
        pipeline.now += 1000
        wait_for(lambda: not request.exists() and len(gateway.asked("connect")) > logins)
        gateway.wait_watched()
        gateway.play(until=chat("aborted"))
        pipeline.call("toolu_b1", "ok")
        assert forgotten["id"] in [session["id"] for session in pipeline.export()]
        assert not pipeline.calls().keys() & set(FIRST_RUN[2])
