"""The fold's promise: the rows depend on what was said, not on its order, repetition or batching."""

import random
from tempfile import TemporaryDirectory
from typing import get_args

import msgspec
import pytest
from msgspec.structs import replace

from runfall.events import CallAbandoned, Event, Unknown
from tests.support.pipeline import Pipeline
from tests.support.story import Story, at, calls, named
from tests.timeline.generated import Generator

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


def shuffled(events, seed):
    """Pairs of an event and what happens after it, in a random order and with some events repeated."""
    chance = random.Random(seed)
    order = [*events, *chance.choices(events, k=3)]
    chance.shuffle(order)
    return [(event, chance.choice(["go on", "commit", "commit", "commit", "restart"])) for event in order]


def rows_after(steps):
    with TemporaryDirectory() as scratch, Pipeline(scratch, now=at(45)) as pipeline:
        batch = []
        for event, then in steps:
            batch.append(event)
            if then != "go on":
                pipeline.tell(*batch)
                batch = []
            if then == "restart":
                pipeline.restart()
        sessions = pipeline.tell(*batch).export()
        for session in sessions:
            messages = pipeline.messages(session["id"])
            session["messages"] = [msgspec.to_builtins(replace(row, rev=0)) for row in messages]
            for run in session["runs"]:
                for call in run["tool_calls"]:
                    del (
                        call["usual_ms"],
                        call["progress"],
                        call["output"],
                    )  # these rest on when they were read
        return sessions


@pytest.mark.parametrize("seed", range(20))
def test_any_order_batching_and_repetition_of_a_story_gives_the_same_rows(seed):
    assert rows_after(shuffled(EVENTS, seed)) == rows_after([(event, "go on") for event in EVENTS])


@pytest.mark.parametrize("seed", range(150))
def test_any_order_of_generated_and_conflicting_events_gives_the_same_rows(seed, caplog):
    events = Generator(seed).generate()
    assert rows_after(shuffled(events, seed)) == rows_after([(event, "go on") for event in events])
    assert caplog.records == []  # no event broke the fold


@pytest.mark.parametrize("seed", range(10))
def test_any_order_of_a_workflow_that_is_resumed_gives_the_same_rows(seed):
    events = [main.prompt(0)]
    for seconds in (1, 20):
        events += [main.call(seconds, f"go{seconds}"), main.spawn(f"go{seconds}", token="flow", several=True)]
    for seconds in range(2, 40, 7):
        agent = Story(f"agent{seconds}")
        events += [agent.seen(token="flow"), agent.prompt(seconds), agent.seen(created_ts=at(41 - seconds))]
    assert rows_after(shuffled(events, seed)) == rows_after([(event, "go on") for event in events])


def test_every_type_of_event_is_generated():
    assert set(Generator.MAKERS) == set(get_args(Event)) - {Unknown}  # which makes no row


def test_a_request_that_is_reported_on_both_sides_of_a_prompt_counts_once(pipeline):
    early, late = main.spend(1, 5, input_tokens=100), main.spend(3, 40, input_tokens=100)
    pipeline.tell(main.prompt(0), early, main.prompt(2), replace(late, key=early.key))
    usage = named(pipeline)["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (100, 40)


def test_the_later_detail_wins_though_it_is_read_first(pipeline):
    pipeline.tell(main.prompt(0), main.seen(model="new", place=2)).tell(main.seen(model="old", place=1))
    assert named(pipeline)["model"] == "new"


def test_a_call_that_is_abandoned_before_it_is_read_is_interrupted(pipeline):
    pipeline.tell(main.prompt(0), CallAbandoned(session="main", key="a")).tell(main.call(1, "a"))
    assert calls(named(pipeline))["a"]["status"] == "interrupted"


def test_saying_it_all_again_changes_no_row(pipeline):
    rev = pipeline.tell(*EVENTS).store.rev
    before = pipeline.export(revs=True)
    assert pipeline.restart().tell(*EVENTS).export(revs=True) == before
    assert pipeline.store.rev == rev
