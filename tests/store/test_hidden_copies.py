"""A fork's copies of its origin's history are stored, but no reader sees them."""

import msgspec
import pytest

from runfall import ids
from runfall.store import queries, rows, snapshot, totals, transcript
from runfall.store.changes import Filter, changes_since
from tests.relay.machines import Machine
from tests.support.pipeline import AGENT
from tests.support.search import find
from tests.support.story import Story, at

main, fork = Story(), Story("fork")
FORK = ids.session_id(AGENT, "fork")


def shared(story):
    work = *story.whole_call(1, 2, "failed", "Task", "error"), story.call(3, "open")
    return story.prompt(0, "Shared"), *work, story.say(4, "Shared reply"), story.spend(4, 7)


@pytest.fixture(params=["origin first", "fork first"])
def machine(request, tmp_path):
    own = fork.prompt(10, "Own"), *fork.whole_call(11, 12, "own"), fork.spend(12, 1)
    batches = [shared(main), (fork.seen(copied_from="main"), *shared(fork), *own)]
    with Machine(tmp_path, "laptop", now=at(20)) as machine:
        for events in batches if request.param == "origin first" else reversed(batches):
            machine.tell(*events)
        yield machine


@pytest.fixture
def db(machine):
    with machine.store.reader.transaction() as db:
        yield db


@pytest.fixture
def hidden(db):
    """The id of each hidden row, by rev."""
    found = db.execute("SELECT id FROM calls WHERE rev < 0 UNION SELECT id FROM messages WHERE rev < 0")
    hidden = [row_id for (row_id,) in found]
    assert len(hidden) == 7
    return hidden


def test_no_list_and_no_relay_message_has_a_copy(machine, db, hidden):
    changes = changes_since(db, 0, Filter(history=True)).rows
    answers = [
        machine.export(),
        [row for row in changes if type(row).__name__ != "Removal"],
        [(batch.calls, batch.messages) for batch in machine.batches()],
        queries.messages(db, FORK, None, queries.ALL),
        queries.calls(db, hidden),
        find(db, "Shared", 50),
        find(db, "failed", 50),
        transcript.changed_messages(db, FORK, 0, 50),
        transcript.subagent_calls(db, FORK),
        transcript.neighbour(db, FORK, None, "failure"),
        transcript.neighbour(db, FORK, None, "next"),
    ]
    text = msgspec.json.encode(answers).decode()
    assert [row_id for row_id in hidden if row_id in text] == []


def test_a_copy_is_not_found_by_its_id(db, hidden):
    for row_id in hidden:
        found = queries.full_call(db, row_id), rows.full_message(db, row_id)
        assert (*found, queries.message_key(db, FORK, row_id)) == (None, None, None)


@pytest.mark.parametrize("session", [None, FORK])
def test_no_snapshot_has_a_copy(db, session):
    assert min(snapshot.snapshot_revs(db, Filter(session=session), at(20))) > 0


def test_no_total_counts_a_copy(db):
    found = totals.session_totals(db, queries.session(db, FORK), at(20))
    assert (found.run_count, found.call_count, found.usage.output_tokens) == (1, 1, 1)
    assert sum(count for *_, count in queries.count_open_calls(db)) == 1
