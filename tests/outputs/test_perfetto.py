from itertools import groupby, pairwise

from tests.support.pipeline import exported
from tests.support.story import Story, at

main, child = Story(), Story("child")


def trace(pipeline):
    return exported(pipeline.store.reader, "perfetto")["traceEvents"]


def test_every_call_is_a_slice_in_microseconds_on_a_named_track_where_none_overlap(pipeline):
    parallel = *main.whole_call(1, 5, "a"), *main.whole_call(2, 6, "b"), *main.whole_call(5, 7, "c")
    helper = main.call(8, "go", "Task"), main.spawn("go", child="child"), child.prompt(8), child.call(9, "d")
    events = trace(pipeline.tell(main.prompt(0, "Build"), *parallel, *helper))

    slices = {event["name"]: event for event in events if event["ph"] == "X"}
    assert set(slices) == {"Run #1 Build", "bash a", "bash b", "bash c", "Task go", "Run #1 Do it", "bash d"}
    assert (slices["bash b"]["ts"], slices["bash b"]["dur"]) == (at(2) * 1000, 4_000_000)
    named = {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    for track, group in groupby(slices.values(), key=lambda event: (event["pid"], event["tid"])):
        assert track in named
        assert all(one["ts"] + one["dur"] <= following["ts"] for one, following in pairwise(group))
    processes = [event["args"]["name"] for event in events if event["name"] == "process_name"]
    assert processes == ["test-agent: Build", "Subagent: go"]


def test_an_empty_store_is_an_empty_trace(pipeline):
    assert trace(pipeline) == []
