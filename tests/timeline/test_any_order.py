"""The fold's promise: the rows depend on what was said, not on its order, repetition or batching."""

from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.pipeline import Pipeline
from tests.support.story import Story, at

main, child = Story(), Story("child")
EVENTS = [
    main.say(-1, "/clear", "system"),
    main.prompt(0, "First"),
    main.say(1, "Looking."),
    main.spend(1, 10),
    main.call(1.5, "a"),
    main.result(3, "a", "error", result="no"),
    main.call(4, "go", "Agent"),
    main.spawn("go", token="audit"),
    main.result(5, "go", task="t"),
    main.end(6),
    child.seen(token="audit", parent="main"),
    child.prompt(4.5, "Audit"),
    *child.whole_call(5, 8, "b"),
    child.say(9),
    child.end(9),
    main.task_ended(10, "t"),
    main.wake(10, "t"),
    main.call(11, "lost"),
    main.prompt(20, "Second"),
    main.say(21),
    main.spend(21, 5),
    main.end(21),
    main.wake(30),
    replace(main.prompt(30, "One of two at once"), key="twin"),
    main.prompt(30, "The other"),
    main.call(31, "open"),
]


def rows_after(steps):
    with TemporaryDirectory() as scratch, Pipeline(scratch, now=at(40)) as pipeline:
        batch = []
        for event, then in [*steps, (EVENTS[0], "commit")]:
            batch.append(event)
            if then != "go on":
                pipeline.tell(*batch)
                batch = []
            if then == "restart":
                pipeline.restart()
        sessions = pipeline.export()
        return sessions, [replace(row, rev=0) for each in sessions for row in pipeline.messages(each["id"])]


@settings(max_examples=60)
@given(st.data())
def test_any_order_batching_and_repetition_gives_the_same_rows(data):
    repeats = data.draw(st.lists(st.sampled_from(EVENTS), max_size=5))
    order = data.draw(st.permutations(EVENTS + repeats))
    pauses = st.sampled_from(["go on", "commit", "commit", "restart"])
    steps = [(event, data.draw(pauses)) for event in order]
    assert rows_after(steps) == rows_after([(event, "go on") for event in EVENTS])


def test_saying_it_all_again_changes_no_row(pipeline):
    rev = pipeline.tell(*EVENTS).store.rev
    before = pipeline.export(revs=True)
    assert pipeline.restart().tell(*EVENTS).export(revs=True) == before
    assert pipeline.store.rev == rev
