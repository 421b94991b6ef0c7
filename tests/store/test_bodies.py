import random

import pytest

from runfall.ingest.preparing import preparer
from runfall.prepared import Prepared, PreparedEvents
from runfall.source import Batch
from tests.support.pipeline import AGENT
from tests.support.story import Story, calls, named

main = Story()


def stored_bytes(pipeline):
    with pipeline.store.reader.transaction() as db:
        return db.execute("SELECT sum(length(frame)) FROM bodies").fetchone()[0]


def test_a_result_that_keeps_growing_leaves_no_pile_of_old_versions(pipeline):
    output = random.Random(1).randbytes(10_000).hex()
    pipeline.tell(main.prompt(0), main.call(1, "long"))
    for step in range(30):
        pipeline.tell(main.result(2, "long", result=output + "." * step), main.call(3 + step, f"other{step}"))
    assert calls(named(pipeline))["long"]["result"] == output + "." * 29
    assert calls(named(pipeline))["other0"]["input"] == {"command": "other0"}
    assert stored_bytes(pipeline) < 30_000  # the last version, and the first, which shares its frame


def test_a_frame_goes_with_its_last_body(pipeline):
    pipeline.tell(main.prompt(0), main.say(1, random.Random(1).randbytes(10_000).hex(), "thinking"))
    pipeline.tell(main.say(1, "x" * 30_000, "thinking"))
    assert stored_bytes(pipeline) < 100


@pytest.mark.parametrize("is_prefetched", [False, True])
def test_what_a_batch_only_repeats_is_not_stored_again(pipeline, is_prefetched):
    output = random.Random(1).randbytes(10_000).hex()
    known = main.prompt(0), main.call(1, "long"), main.result(2, "long", result=output)
    pipeline.tell(*known)
    before = stored_bytes(pipeline)
    again = [*known, main.call(3, "new")]
    if is_prefetched:  # its bodies then come in one frame
        again = PreparedEvents(Prepared.of(again, preparer({}, AGENT)), again.copy)
    pipeline.told.batches.append(Batch(agent=AGENT, events=again))
    pipeline.drain()
    assert calls(named(pipeline))["new"]["input"] == {"command": "new"}
    assert stored_bytes(pipeline) - before < 100
