import pytest

from runfall.timeline.fold import SESSIONS_PER_STEP
from tests.support.story import Story, at, calls, named

main, child = Story(), Story("child")
HOURS = 3600


def state(pipeline, native_id="main"):
    return named(pipeline, native_id)["state"]


def test_open_work_goes_stale_with_its_calls_open_and_comes_back(pipeline):
    pipeline.tell(main.prompt(0), main.call(1, "a"))
    assert state(pipeline.drain(at(2 * HOURS))) == "working"
    session = named(pipeline.drain(at(2 * HOURS + 1)))
    assert (session["state"], calls(session)["a"]["status"]) == ("stale", "open")
    assert state(pipeline.tell(main.result(3 * HOURS, "a"), now=at(3 * HOURS))) == "working"


def test_a_deadline_that_passed_while_runfall_was_stopped_is_met_at_the_start(pipeline):
    pipeline.tell(main.prompt(0), main.call(1, "a"))
    assert state(pipeline.restart().drain(at(3 * HOURS))) == "stale"


@pytest.mark.parametrize("restarted", [False, True])
def test_more_deadlines_than_one_step_takes_are_all_met(pipeline, restarted):
    names = [f"s{n}" for n in range(2 * SESSIONS_PER_STEP + 1)]
    for story in map(Story, names):
        pipeline.tell(story.prompt(0, text=story.session), story.call(1, "a"))
    assert {state(pipeline, name) for name in names} == {"working"}
    (pipeline.restart() if restarted else pipeline).drain(at(3 * HOURS))
    assert {state(pipeline, name) for name in names} == {"stale"}


def test_a_process_that_we_can_see_is_a_sign_of_life_for_its_subagents_too(pipeline):
    pipeline.tell(
        main.prompt(0), main.call(1, "go", "Task"), main.spawn("go", child="child"), child.prompt(2)
    )
    pipeline.tell(main.presence(0, "busy", alive=True), now=at(9 * HOURS))
    assert (state(pipeline), state(pipeline, "child")) == ("working", "working")
    pipeline.tell(main.presence(0, "busy", alive=False))
    assert (state(pipeline), state(pipeline, "child")) == ("stale", "stale")


def test_a_working_subagent_keeps_its_parent_from_going_stale(pipeline):
    pipeline.tell(
        main.prompt(0), main.call(1, "go", "Task"), main.spawn("go", child="child"), child.prompt(2)
    )
    assert state(pipeline.tell(child.say(3 * HOURS), now=at(3 * HOURS))) == "working"


def test_a_dead_process_ends_its_subagents_work(pipeline):
    pipeline.tell(
        main.prompt(0), main.call(1, "go", "Task"), main.spawn("go", child="child"), child.call(2, "a")
    )
    session = named(pipeline.tell(main.presence(5, "gone")), "child")
    assert (session["state"], session["last_run_status"]) == ("idle", "interrupted")
    assert calls(session)["a"]["status"] == "interrupted"


def test_the_process_says_waiting_even_with_no_open_call(pipeline):
    session = named(
        pipeline.tell(main.prompt(0), main.presence(2, "waiting", waiting_for="permission prompt"))
    )
    assert (session["state"], session["state_ts"], session["waiting_for"]) == (
        "waiting",
        at(2),
        "permission prompt",
    )
    assert state(pipeline.tell(main.presence(3, "busy"))) == "working"


def test_an_open_question_is_a_wait(pipeline):
    assert state(pipeline.tell(main.prompt(0), main.call(1, "q", "ask", asks_person=True))) == "waiting"
    assert state(pipeline.tell(main.result(9, "q"))) == "working"


def test_an_idle_process_ends_a_turn_that_wrote_nothing(pipeline):
    pipeline.tell(main.prompt(0), main.presence(3, "idle", alive=True), now=at(3))
    assert state(pipeline) == "idle"
    assert named(pipeline.drain(at(6)))["last_run_status"] == "interrupted"


def test_a_session_is_shown_once_it_has_a_run_or_is_listed(pipeline):
    assert pipeline.tell(main.seen(title="Empty"), main.say(0, "/clear", "system")).export() == []
    assert named(pipeline.tell(main.seen(listed=True, updated_ts=at(1))))["title"] == "Empty"
