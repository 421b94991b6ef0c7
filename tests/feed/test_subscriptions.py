import asyncio
import json
from contextlib import aclosing

import pytest

from runfall.feed import Feed, Subscription
from runfall.feed.subscriptions import STATUS_DELAY_SECONDS
from tests.support.served import Actor


@pytest.fixture
def feed_of(pipeline):
    def feed_of(**options):
        feed = Feed(pipeline.store.reader, **options)
        pipeline.ingester.on_commit(lambda commit: feed.committed(commit.rev))
        return feed

    return feed_of


async def test_those_who_joined_at_different_times_share_one_encoding(pipeline, feed_of):
    feed, session, subscribers = feed_of(), Actor(pipeline, "session"), []
    for _ in range(5):
        session.prompt()
        subscribers.append(feed.frames(Subscription()))
        await anext(subscribers[-1])
    for _ in range(20):  # on a busy machine some may count as behind for a while
        session.call()
        frames = await asyncio.gather(*map(anext, subscribers))
        if all(frame is frames[0] for frame in frames):
            break
    assert len(set(map(id, frames))) == 1
    assert len(json.loads(frames[0])["calls"]) == 1
    for subscriber in subscribers:
        await subscriber.aclose()
    assert feed.subscribers == 0


async def test_silence_brings_an_empty_delta_whose_cursor_has_moved_on(pipeline, feed_of):
    async with aclosing(feed_of(heartbeat=0.05).frames(Subscription(agent="nobody"))) as frames:
        snapshot = json.loads(await anext(frames))
        Actor(pipeline, "session").run("make")
        beat = json.loads(await anext(frames))
    assert beat == snapshot | {"type": "delta", "cursor": beat["cursor"], "now": beat["now"]}
    assert beat["cursor"] != snapshot["cursor"]


async def test_changes_that_a_subscriber_does_not_want_send_it_nothing(pipeline, feed_of):
    async with aclosing(feed_of().frames(Subscription(agent="ours"))) as frames:
        await anext(frames)
        waiting = asyncio.ensure_future(anext(frames))
        Actor(pipeline, "theirs").run("make")
        assert not (await asyncio.wait([waiting], timeout=0.1))[0]
        Actor(pipeline, "ours", agent="ours").prompt()
        assert [session["native_id"] for session in json.loads(await waiting)["sessions"]] == ["ours"]


async def test_a_new_status_is_sent_without_a_commit_and_is_not_polled_for(feed_of):
    feed, statuses, asked = feed_of(), ["indexing"], []
    async with aclosing(
        feed.frames(Subscription(), status=lambda: asked.append(1) or statuses[-1])
    ) as frames:
        assert json.loads(await anext(frames))["status"] == "indexing"
        waiting = asyncio.ensure_future(anext(frames))
        await asyncio.sleep(0)
        asked.clear()
        await asyncio.sleep(STATUS_DELAY_SECONDS * 1.5)
        assert not asked
        statuses.append("ok")
        await asyncio.to_thread(feed.status_changed)
        assert json.loads(await asyncio.wait_for(waiting, 10))["status"] == "ok"


async def test_what_changes_while_a_frame_is_being_sent_follows_it(pipeline, feed_of):
    feed, statuses = feed_of(), ["indexing"]
    async with aclosing(feed.frames(Subscription(), status=lambda: statuses[-1])) as frames:
        await anext(frames)
        statuses.append("ok")
        assert json.loads(await asyncio.wait_for(anext(frames), 10))["status"] == "ok"
        Actor(pipeline, "session").prompt()
        assert json.loads(await asyncio.wait_for(anext(frames), 10))["sessions"]
