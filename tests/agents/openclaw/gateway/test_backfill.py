"""History that nobody has asked for yet."""

from dataclasses import replace

import pytest

from tests.agents.openclaw.gateway.test_subscription import FEBRUARY, GROUP, JULY, SEPTEMBER, long_after
from tests.agents.openclaw.gateway.watching import BRISK, MAIN, ON_DEMAND, watching
from tests.support.gateway import TOKEN, Gateway, RefusalError, call_event
from tests.support.gateway_recording import written_ts
from tests.support.server import DEADLINE, Server, wait_for


def by_key(pipeline):
    return {session["key"]: session for session in pipeline.export()}


def all_is_read(pipeline):
    return wait_for(lambda: [each["run_count"] > 0 for each in pipeline.export()] == [True] * 3, "history")


def test_old_sessions_say_that_they_are_unread_until_they_are_fetched_one_by_one(tmp_path):
    with Gateway(SEPTEMBER) as gateway:
        long_after(gateway)
        gateway.history_allowed.clear()
        with watching(gateway, tmp_path) as pipeline:
            wait_for(lambda: [each["unread"] for each in pipeline.export()] == [True] * 3, "the list")
            wait_for(lambda: "3 sessions is still unread" in pipeline.state("ok").detail)
            newest = max(pipeline.export(), key=lambda each: each["last_ts"])
            assert [each["sessionKey"] for each in wait_for(lambda: gateway.asked("chat.history"))] == [
                newest["key"]
            ]
            gateway.history_allowed.set()
            all_is_read(pipeline)
            wait_for(lambda: pipeline.state("ok").unread_sessions == 0)
            assert not any(each["unread"] for each in pipeline.export())
    assert len(gateway.asked("chat.history")) == 3


def test_history_that_failed_is_tried_again_and_its_error_goes(tmp_path):
    with Gateway(SEPTEMBER) as gateway:
        long_after(gateway)
        gateway.refusals["chat.history"] = RefusalError("UNAVAILABLE", "busy")
        with watching(gateway, tmp_path, timeouts=replace(BRISK, recheck=0.02)) as pipeline:
            pipeline.state("warning")
            gateway.refusals.clear()
            all_is_read(pipeline)
            assert pipeline.state("ok").problems == []


@pytest.mark.parametrize("release", [FEBRUARY, JULY, SEPTEMBER])
def test_a_subagents_history_comes_with_its_parents(release, tmp_path):
    with Gateway(release) as gateway:
        gateway.play(
            until=lambda frame: "toolu_g1" in str(frame) or frame["payload"].get("state") == "aborted"
        )
        gateway.hello["snapshot"]["uptimeMs"] = None
        an_hour_later = gateway.now + 3_600_000
        for entries in gateway.recording.entries.values():
            entries[:] = [each for each in entries if written_ts(each) <= gateway.now]
        gateway.recording.entries = {id: rows for id, rows in gateway.recording.entries.items() if rows}
        gateway.recording.row_changes = {"hasActiveRun": False, "status": "done"}
        gateway.now = an_hour_later
        with watching(gateway, tmp_path, timeouts=ON_DEMAND) as pipeline:
            pipeline.state("ok")
            pipeline.fetch(MAIN).result(DEADLINE)
            calls = pipeline.calls()
    assert [calls[each]["status"] for each in ("toolu_f2", "toolu_f3")] == ["ok", "ok"]
    assert calls["toolu_f1"]["background"]["status"] == "ok"
    assert calls["toolu_f1"]["child_session_id"] == calls["toolu_f2"]["session_id"]


@pytest.mark.parametrize("filters", [(True, "all"), (True,)])
def test_archived_sessions_are_listed_with_whichever_filter_the_gateway_knows(filters, tmp_path):
    with Gateway(SEPTEMBER) as gateway:
        long_after(gateway)
        gateway.archive_filters, gateway.recording.archived = filters, {GROUP}
        with watching(gateway, tmp_path) as pipeline:
            all_is_read(pipeline)
            assert GROUP in by_key(pipeline)


def test_stored_messages_are_served_while_the_rest_cannot_be_fetched(tmp_path):
    with Gateway(SEPTEMBER) as gateway:
        gateway.refusals["chat.history"] = RefusalError("UNAVAILABLE", "busy")
        with Server(tmp_path, "--gateway", gateway.url, "--gateway-token", TOKEN) as server:
            gateway.wait_watched()
            gateway.play(until=call_event("toolu_a1", "start"))
            (session,) = wait_for(
                lambda: [each for each in server.get("/api/sessions")["sessions"] if each["run_count"]]
            )
            messages = server.get(f"/api/sessions/{session['id']}/messages")["messages"]
    assert messages[0]["text"] == "Wait three seconds, then read the notes."


def test_a_block_that_is_not_known_is_counted(tmp_path):
    with Gateway(SEPTEMBER) as gateway:
        long_after(gateway)
        messages = (entry.get("message", {}) for rows in gateway.recording.entries.values() for entry in rows)
        for message in messages:
            if message.get("toolCallId") == "toolu_e1":
                message["content"].append({"type": "smell"})
        with watching(gateway, tmp_path) as pipeline:
            (unknown,) = wait_for(lambda: pipeline.state("ok").unknown)
    assert (unknown.release, unknown.kind, unknown.name, unknown.count) == (SEPTEMBER, "block", "smell", 1)
