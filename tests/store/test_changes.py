from runfall.clock import wall_clock
from runfall.model import Call
from runfall.store.changes import Filter, changes_since
from tests.support.pipeline import Pipeline
from tests.support.served import Actor


def test_the_log_reads_the_same_in_pieces_and_in_the_order_of_revs(tmp_path):
    with Pipeline(tmp_path) as pipeline:
        Actor(pipeline, "session").run("a", "b")
        with pipeline.store.reader.transaction() as db:
            whole = changes_since(db, 0, Filter())
            pieces = [changes_since(db, 0, Filter(), 2)]
            while pieces[-1].more:
                pieces.append(changes_since(db, pieces[-1].rev, Filter(), 2))
        assert whole.rev == pieces[-1].rev == pipeline.store.rev
    assert len(whole.rows) == 10  # the session, the run, two calls, five messages and the "finished" alert
    assert [row for piece in pieces for row in piece.rows] == sorted(whole.rows, key=lambda row: row.rev)


def test_history_is_there_for_those_who_ask(tmp_path):
    with Pipeline(tmp_path) as pipeline:
        with Actor(pipeline, "old", at=wall_clock() - 86_400_000) as old:
            old.run("yesterday")
        with pipeline.store.reader.transaction() as db:
            news, everything = (
                changes_since(db, 0, Filter(history=history)).rows for history in (False, True)
            )
    assert not any(isinstance(row, Call) for row in news)
    assert [row.summary for row in everything if isinstance(row, Call)] == ["yesterday"]
