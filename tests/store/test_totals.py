from runfall.model import TimeSpent
from runfall.store import queries, totals, transcript
from tests.support.story import Story, at, named

main, child = Story(), Story("child")


def totals_of(pipeline, now):
    with pipeline.store.reader.transaction() as db:
        return totals.session_totals(db, queries.session(db, named(pipeline)["id"]), at(now))


def slowest(found):
    return [(call.native_id, call.ran_ms / 1000) for call in found.with_subagents.slowest]


def test_subagents_count_with_their_failures_and_their_whole_length(pipeline):
    launch = (main.call(1, "go", "Task"), main.result(1.1, "go", task="job"), main.spawn("go", child="child"))
    pipeline.tell(main.prompt(0), *launch, main.end(2))
    pipeline.tell(child.prompt(1), *child.whole_call(3, 53, "pytest", status="error"), child.end(61))
    found = totals_of(pipeline, 100)
    assert (found.call_count, found.failure_count, found.tools[0].total_ms) == (1, 0, 100)
    assert (found.with_subagents.call_count, found.with_subagents.failure_count) == (2, 1)
    assert slowest(found) == [("go", 60), ("pytest", 50)]
    with pipeline.store.reader.transaction() as db:
        assert transcript.neighbour(db, found.session_id, None, "failure").native_id == "pytest"


def test_an_open_call_ranks_and_waiting_does_not(pipeline):
    waits = (*main.whole_call(1, 501, "edit", "Edit"), *main.whole_call(510, 900, "rm", "Bash", "denied"))
    pipeline.tell(main.prompt(0), *waits, main.call(900, "make", "Bash"), agent="claude-code", now=at(901))
    found = totals_of(pipeline, 960)
    assert slowest(found) == [("make", 60), ("edit", 5)]
    assert found.with_subagents.time == TimeSpent(
        model_ms=10_000, waiting_ms=885_000, tools_ms={"shell": 60_000, "write": 5000}
    )
