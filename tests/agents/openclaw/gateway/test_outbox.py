"""The order in which a gateway's data is read, among itself and against files."""

import asyncio
import os

import pytest

from runfall.agents.openclaw.gateway import outbox as outbox_module
from runfall.agents.openclaw.gateway.address import parse_address
from runfall.agents.openclaw.gateway.conversation import Conversation
from runfall.agents.openclaw.gateway.outbox import Outbox
from runfall.agents.openclaw.gateway.source import GatewaySource
from runfall.events import Prompted
from runfall.source import LIVE, Context
from tests.agents.openclaw.entries import T0, as_lines, header, prompt
from tests.support.gateway import TOKEN, Gateway
from tests.support.pipeline import open_home
from tests.support.server import wait_for

HOUR = 3_600_000


@pytest.fixture
def outbox():
    return Outbox("openclaw", lambda: None)


def prompted(key):
    return Prompted(session="s", key=key, ts=T0, text="")


def put_history(outbox, key, updated_ts):
    conversation = Conversation(key, updated_ts=updated_ts)
    for nth in (1, 2):
        outbox.put_history(conversation, [prompted(f"{key} {nth}")])
    outbox.save(conversation)


def take_all(outbox):
    """Each batch's rank, with the key of its event or of its checkpoint."""
    taken = []
    while (rank := outbox.pending(T0)) is not None:
        batch = outbox.take()
        taken.append((rank, *(event.key for event in batch.events), *batch.checkpoints))
        if batch.committed:
            batch.committed()
    return taken


def test_live_events_go_first_and_then_the_newest_sessions_history(outbox):
    put_history(outbox, "old", T0 - 2 * HOUR)
    put_history(outbox, "new", T0 - HOUR)
    outbox.put([prompted("live")])
    assert take_all(outbox) == [
        (LIVE, "live"),
        *((T0 - HOUR, key) for key in ("new 1", "new 2", "new")),
        *((T0 - 2 * HOUR, key) for key in ("old 1", "old 2", "old")),
    ]


def test_history_from_a_clock_that_is_ahead_ranks_as_the_present(outbox):
    put_history(outbox, "ahead", T0 + HOUR)
    assert outbox.pending(T0) == T0


def test_history_that_a_request_awaits_goes_before_other_history_but_is_not_live(outbox):
    put_history(outbox, "opened", T0 - 2 * HOUR)
    put_history(outbox, "new", T0 - HOUR)
    answered = []
    outbox.when_committed(["opened"], lambda: answered.append(True))
    assert not answered
    assert take_all(outbox)[:3] == [(T0, "opened 1"), (T0, "opened 2"), (T0, "opened")]
    assert answered


def test_a_backlog_of_history_holds_back_more_history_but_no_live_event(outbox, monkeypatch):
    monkeypatch.setattr(outbox_module, "_MAX_HISTORY_EVENTS", 1)

    async def have_room():
        waits = [asyncio.create_task(each) for each in (outbox.room_for_live(), outbox.room_for_history())]
        await asyncio.sleep(0)
        return [wait.done() for wait in waits]

    put_history(outbox, "long", T0)
    assert asyncio.run(have_room()) == [True, False]
    take_all(outbox)
    assert asyncio.run(have_room()) == [True, True]


def test_a_gateways_history_ranks_below_a_file_that_was_written_later(tmp_path):
    context = Context(checkpoints={}, reread=False, wake=lambda: None, follow=False)
    with Gateway("2026.9.6") as gateway:
        gateway.play()
        written_ts, now = gateway.now + HOUR, gateway.now + 2 * HOUR
        (file := tmp_path / "session.jsonl").write_bytes(as_lines([header(), prompt(0)]))
        os.utime(file, ns=(written_ts * 10**6,) * 2)
        files = open_home("openclaw", file)
        remote = GatewaySource("openclaw", "default", parse_address(gateway.url, TOKEN), tmp_path)
        for source in (files, remote):
            source.start(context)
            source.poll(now)
        wait_for(lambda: remote.status().state == "ok", "all history to be fetched")
        batches = [(rank, remote.read()) for rank in iter(remote.pending, None)]
        remote.close()
    ranks = [rank for rank, batch in batches if batch.stream and batch.events]
    assert len(ranks) >= 3
    assert max(ranks) < files.pending() == written_ts
    files.close()
