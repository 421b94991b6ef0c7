"""Finding and counting sessions takes the same work in a large store as in a small one."""

import pytest

from runfall.events import TurnEnded
from runfall.store import naming, queries
from tests.support.pipeline import Pipeline
from tests.support.served import Actor

QUERIES = {
    "by native id": lambda db: queries.sessions(db, {"native_id": "wanted-one"}, None, 101),
    "by name": lambda db: naming.sessions_named(db, "wanted-one"),
    "by the start of a name": lambda db: naming.sessions_named(db, "wanted"),
    "by folder": lambda db: naming.sessions_named(db, "/srv/wanted"),
    "open calls": queries.count_open_calls,
    "sessions": queries.count_sessions,
}


def add_history(pipeline, numbers):
    for number in numbers:
        with Actor(pipeline, f"other-{number}", cwd="/srv/other") as actor:
            actor.prompt()
            actor.step(TurnEnded)


def steps_of(pipeline):
    """How many instructions SQLite runs for each query."""
    steps = dict.fromkeys(QUERIES, 0)
    with pipeline.store.reader.transaction() as db:
        for name, query in QUERIES.items():
            assert query(db), name
            db.set_progress_handler(lambda name=name: steps.update({name: steps[name] + 1}), 1)
            query(db)
            db.set_progress_handler(None, 0)
    return steps


@pytest.fixture
def pipeline(tmp_path):
    with Pipeline(tmp_path) as pipeline:
        yield pipeline


def test_no_query_grows_with_the_store(pipeline):
    wanted = Actor(pipeline, "wanted-one", cwd="/srv/wanted")
    wanted.prompt()
    wanted.call()
    add_history(pipeline, range(5))
    small = steps_of(pipeline)
    add_history(pipeline, range(5, 100))
    assert steps_of(pipeline) == pytest.approx(small, abs=10)


def test_the_counts_follow_sessions_as_they_change_become_unreadable_and_go(pipeline):
    def counts():
        recount = "SELECT agent, state, count(*) FROM sessions WHERE row IS NOT NULL GROUP BY agent, state"
        with pipeline.store.reader.transaction() as db:
            assert queries.count_sessions(db) == db.execute(recount).fetchall()
            return {state: count for _, state, count in queries.count_sessions(db)}

    first, second, third = (Actor(pipeline, name) for name in "abc")
    for actor in (first, second, third):
        actor.prompt()
        actor.call()
    assert counts() == {"working": 3}
    first.step(TurnEnded)
    assert counts() == {"idle": 1, "working": 2}
    first.forget()
    assert counts() == {"working": 2}
    with pipeline.store.writing(0) as writer:
        writer.db.execute("UPDATE sessions SET row = NULL WHERE id = ?", (second.id,))
    assert counts() == {"working": 1}
