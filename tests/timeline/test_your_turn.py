"""The alerts that say that the work a person asked for is over."""

import pytest
from msgspec.structs import replace

from tests.support.pipeline import Pipeline
from tests.support.story import Story, at

main, child = Story(), Story("child")
FINISHED = (main.prompt(0), main.say(5, "All\ngreen."), main.end(5))


def texts(pipeline):
    return [alert.text for alert in pipeline.alerts()]


def test_a_finished_run_shows_its_last_reply_until_the_next_prompt(pipeline):
    pipeline.tell(*FINISHED[:2], now=at(5)).tell(FINISHED[2], now=at(5))
    assert texts(pipeline) == texts(pipeline.restart().drain(at(9))) == ["Finished: All green."]
    assert texts(pipeline.tell(main.prompt(10), now=at(10))) == []


def test_it_ends_by_itself_when_it_is_stale(pipeline):
    assert texts(pipeline.tell(*FINISHED, now=at(5)).drain(at(7_300))) == []


def test_a_failed_run_shows_its_error_and_an_interrupted_one_nothing(pipeline):
    pipeline.tell(main.prompt(0), replace(main.end(1, "error"), error="Rate limit reached"), now=at(1))
    assert texts(pipeline) == ["Failed: Rate limit reached"]
    assert texts(pipeline.tell(main.prompt(2), main.end(3, "interrupted"), now=at(3))) == []


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        ('400: {"error":{"code":400,"message":"No model \\"x\\""}}', '400: No model "x"'),
        ('[API Error: {"type": "error", "message": "Too long"}]', "[API Error: Too long]"),
        ('{"message": "Caf\\u00e9 is full.\\nTry C:\\\\tmp"}', "Café is full. Try C:\\tmp"),
        ('{"message": "Cut \\ud83d"}', '{"message": "Cut \\ud83d"}'),
        ('Bad input: {"path": 1}', 'Bad input: {"path": 1}'),
    ],
)
def test_of_a_providers_json_the_message_is_shown(pipeline, error, shown):
    pipeline.tell(main.prompt(0), replace(main.end(1, "error"), error=error), now=at(1))
    assert texts(pipeline) == [f"Failed: {shown}"]


def test_history_raises_none(tmp_path):
    with Pipeline(tmp_path) as pipeline:
        seconds = (pipeline.store.created_ts - at(0)) / 1000 - 60
        assert texts(pipeline.tell(main.prompt(seconds), main.say(seconds + 1), main.end(seconds + 1))) == []


def test_neither_a_subagent_nor_a_heartbeat_raises_one(pipeline):
    pipeline.tell(child.seen(parent="main"), child.prompt(1), child.say(2), child.end(2), now=at(2))
    assert texts(pipeline.tell(main.prompt(3, by_person=False), main.say(4), main.end(4), now=at(4))) == []


def test_a_heartbeat_does_not_end_it(pipeline):
    pipeline.tell(*FINISHED, now=at(5)).tell(main.prompt(60, by_person=False), now=at(60))
    assert texts(pipeline) == ["Finished: All green."]
    assert texts(pipeline.tell(main.say(61, "OK"), main.end(61), now=at(61))) == ["Finished: All green."]


def test_it_waits_for_the_turn_that_a_subagents_end_may_wake(pipeline):
    launch = main.call(1, "go", "Task"), main.spawn("go", child="child"), main.result(2, "go", task="t")
    pipeline.tell(*FINISHED, *launch, child.prompt(2), now=at(5))
    assert texts(pipeline.tell(child.say(50), child.end(50), now=at(50.5))) == []
    assert texts(pipeline.drain(at(53))) == ["Finished: All green."]


def test_it_waits_for_background_work_and_the_turn_that_its_end_wakes(pipeline):
    pipeline.tell(*FINISHED, main.call(1, "a"), main.result(2, "a", task="t"), now=at(5))
    assert texts(pipeline) == []
    assert texts(pipeline.tell(main.task_ended(50, "t"), main.wake(50, "t"), now=at(50))) == []
    assert texts(pipeline.tell(main.say(51, "It passed."), main.end(51), now=at(51))) == [
        "Finished: It passed."
    ]


def test_a_reply_that_is_read_after_the_end_leaves_it_one_alert(pipeline):
    (before,) = pipeline.tell(main.prompt(0), main.end(6, "error"), now=at(6)).alerts()
    (after,) = pipeline.tell(main.say(5, "The request failed."), now=at(7)).alerts()
    assert after.id == before.id


def test_a_run_that_goes_on_after_it_seemed_over_raises_a_new_one(pipeline):
    (before,) = pipeline.tell(main.prompt(0), main.say(1), main.end(1), now=at(1)).alerts()
    (after,) = pipeline.tell(*main.whole_call(2, 3, "a"), main.say(4), main.end(4), now=at(4)).alerts()
    assert (after.run_id, after.id != before.id) == (before.run_id, True)
