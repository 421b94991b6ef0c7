from runfall.clock import wall_clock
from runfall.model import Alert, Run, Session
from runfall.store.changes import Filter, rows_at
from runfall.store.snapshot import RECENT_MS, snapshot_revs
from tests.support.pipeline import Pipeline
from tests.support.served import Actor


def test_a_run_stays_in_the_snapshot_while_its_alert_is_in_force(tmp_path):
    with Pipeline(tmp_path) as pipeline:
        pipeline.drain()
        agent = Actor(pipeline, "session", at=wall_clock() + 1000)
        agent.run("make")
        pipeline.drain(agent.ts + 1000)
        with pipeline.store.reader.transaction() as db:
            rows = rows_at(db, snapshot_revs(db, Filter(), agent.ts + 2 * RECENT_MS))
    assert {type(row) for row in rows.values()} == {Session, Run, Alert}
