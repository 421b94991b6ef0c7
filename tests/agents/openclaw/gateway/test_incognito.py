"""OpenClaw promises that an incognito session never reaches a disk."""

import sqlite3
from contextlib import closing

from runfall.events import SessionSeen
from tests.agents.openclaw.entries import SESSION, T0, answer, decoded, header, prompt
from tests.agents.openclaw.gateway.test_subscription import SEPTEMBER, chat, first_run_is_whole
from tests.agents.openclaw.gateway.watching import watching
from tests.store import format1_stores
from tests.support.gateway import Gateway
from tests.support.pipeline import Pipeline
from tests.support.server import DEADLINE

KEY = "agent:main:dashboard:incognito-7f3a"


def on_disk(data_dir):
    return b"".join(path.read_bytes() for path in data_dir.glob("runfall.db*"))


def test_its_events_are_dropped_and_nothing_is_asked_about_it(tmp_path):
    with Gateway(SEPTEMBER) as gateway, watching(gateway, tmp_path) as pipeline:
        gateway.wait_watched()
        about = {"sessionKey": KEY, "sessionId": SESSION, "ts": gateway.now}
        gateway.send("sessions.changed", about | {"phase": "start", "label": "A surprise", "updatedAt": T0})
        gateway.send("session.message", about | {"message": prompt(0, "Plan a surprise")["message"]})
        gateway.play(until=chat("final"))
        first_run_is_whole(pipeline)
        assert pipeline.fetch(KEY).result(DEADLINE) is None
    assert KEY not in str(gateway.requests)
    assert [word for word in (b"surprise", KEY.encode(), SESSION.encode()) if word in on_disk(tmp_path)] == []


def test_one_that_a_store_holds_is_removed_and_erased_at_the_start(tmp_path):
    events = decoded(header(), prompt(0, "Plan a surprise"), answer(1000))
    renamed = SessionSeen(session="other", key="agent:main:dashboard:legacy-incognito-1", listed=True)
    with Pipeline(tmp_path, now=T0 + 10_000) as pipeline:
        pipeline.drain().tell(SessionSeen(session=SESSION, key=KEY), *events, renamed, agent="openclaw")
        assert b"surprise" in on_disk(tmp_path)
        assert [session["key"] for session in pipeline.restart().drain().export()] == [renamed.key]
        assert b"surprise" not in on_disk(tmp_path)


def test_one_that_the_release_stored_is_removed_and_erased(tmp_path):
    before = format1_stores.unpack("openclaw+2026.9.6", tmp_path).values()
    (group,) = (session for session in before if ":group:" in session["key"])
    words = group["runs"][0]["user_prompt"].encode()
    with closing(sqlite3.connect(tmp_path / "runfall.db")) as db, db:
        rename = "UPDATE sessions SET key = :new, row = replace(row, :old, :new) WHERE key = :old"
        db.execute(rename, {"old": group["key"], "new": KEY})
    assert words in on_disk(tmp_path)
    with Pipeline(tmp_path) as pipeline:
        assert {each["id"] for each in pipeline.drain().export()} == {each["id"] for each in before} - {
            group["id"]
        }
        assert words not in on_disk(tmp_path)
