from itertools import permutations

import pytest

from tests.support.pipeline import Pipeline
from tests.support.story import Story, at, calls, named

main, child, other = Story(), Story("child"), Story("other")


def delegation(seconds, key, **link):
    return main.call(seconds, key, "Task", input={"description": f"Task {key}"}), main.spawn(key, **link)


def test_a_subagent_is_linked_while_it_runs_and_named_after_its_call(pipeline):
    pipeline.tell(main.prompt(0), *delegation(1, "go", child="child"))
    assert calls(named(pipeline))["go"]["child_session_id"] is None
    session, parent = named(pipeline.tell(child.prompt(2)), "child"), named(pipeline)
    assert calls(parent)["go"]["child_session_id"] == session["id"]
    assert (session["parent_session_id"], session["title"]) == (parent["id"], "Task go")


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_equal_tokens_pair_up_by_time_in_any_order(tmp_path, order):
    reads = [
        delegation(1, "first", token="same"),
        delegation(60, "second", token="same"),
        (child.seen(token="same"), child.prompt(2)),
        (other.seen(token="same"), other.prompt(61)),
    ]
    with Pipeline(tmp_path, now=at(70)) as pipeline:
        for index in order:
            pipeline.tell(*reads[index])
        linked = [call["child_session_id"] for call in calls(named(pipeline)).values()]
        assert linked == [named(pipeline, "child")["id"], named(pipeline, "other")["id"]]


def test_the_parents_answer_ends_a_subagent_that_marks_no_end(pipeline):
    pipeline.tell(main.prompt(0), *delegation(1, "go", child="child"), child.prompt(2), child.say(3))
    session = named(pipeline.tell(main.result(4, "go")), "child")
    assert (session["state"], session["last_run_status"]) == ("idle", "ok")


def test_a_background_subagent_ends_with_its_own_run(pipeline):
    pipeline.tell(
        main.prompt(0), *delegation(1, "go", child="child"), main.result(2, "go", task="t"), main.end(3)
    )
    pipeline.tell(child.prompt(2), child.say(20), child.end(20, "error"))
    session = named(pipeline.tell(main.task_ended(900, "t")))  # the parent hears of it much later
    assert calls(session)["go"]["background"] == {"status": "error", "end_ts": at(20), "exit_code": None}
    assert (session["state"], session["runs"][0]["end_ts"]) == ("idle", at(20))


def test_the_end_of_a_nested_task_may_be_told_to_the_root(pipeline):
    pipeline.tell(child.seen(parent="main"), child.call(1, "serve"), child.result(2, "serve", task="t"))
    pipeline.restart().tell(main.task_ended(9, "t"))
    assert calls(named(pipeline, "child"))["serve"]["background"]["end_ts"] == at(9)


def test_records_cannot_make_a_session_its_own_ancestor(pipeline):
    pipeline.tell(main.prompt(0), child.prompt(1), child.seen(parent="main"))
    pipeline.tell(main.seen(parent="child"))
    pipeline.tell(child.call(2, "up", "Task"), child.spawn("up", child="main"))
    assert named(pipeline)["parent_session_id"] is None


def test_linking_a_child_gives_its_rows_new_revs(pipeline):
    pipeline.tell(child.prompt(2), *child.whole_call(3, 4, "a"), main.prompt(0))
    cursor = pipeline.store.rev
    session = pipeline.tell(*delegation(1, "go", child="child")).export(revs=True)[1]
    revs = [session["rev"], session["runs"][0]["rev"], calls(session)["a"]["rev"]]
    assert min(revs + [message.rev for message in pipeline.messages(session["id"])]) > cursor


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_call_with_several_subagents_lasts_until_its_own_end_is_told(tmp_path, order):
    reads = [
        (
            main.prompt(0),
            *delegation(1, "go", token="flow", several=True),
            main.result(2, "go", task="t"),
            main.end(3),
        ),
        (child.seen(token="flow"), child.prompt(2, "One"), child.say(4), child.end(4)),
        (other.seen(token="flow"), other.prompt(5, "Two"), other.call(6, "build")),
    ]
    with Pipeline(tmp_path, now=at(10)) as pipeline:
        for index in order:
            pipeline.tell(*reads[index]).restart()
        pipeline.tell(main.presence(7, "idle"))
        call, agents = calls(named(pipeline))["go"], [named(pipeline, name) for name in ("child", "other")]
        assert [(each["parent_call_id"], each["title"]) for each in agents] == [
            (call["id"], "One"),
            (call["id"], "Two"),
        ]
        assert (call["child_session_id"], call["background"]["status"]) == (agents[0]["id"], "open")
        assert named(pipeline)["state"] == "working"
        pipeline.tell(main.task_ended(9, "t", "interrupted"))
        assert [named(pipeline, name)["state"] for name in ("main", "other")] == ["idle", "idle"]


def test_a_later_call_with_the_same_token_takes_the_subagents_that_follow_it(pipeline):
    pipeline.tell(*delegation(1, "go", token="flow", several=True))
    pipeline.tell(child.seen(token="flow"), child.prompt(55), other.seen(token="flow"), other.prompt(61))
    pipeline.tell(*delegation(60, "resume", token="flow", several=True))
    launchers = [named(pipeline, name)["parent_call_id"] for name in ("child", "other")]
    assert launchers == [call["id"] for call in calls(named(pipeline)).values()]


def test_an_approval_inside_a_subagent_names_its_call_and_is_no_part_of_its_clock(pipeline):
    for key, agent in (("first", "other"), ("second", "child")):
        pipeline.tell(*delegation(1, key, child=agent), main.result(1, key, task=key))
    pipeline.tell(
        main.prompt(0), other.prompt(2), other.call(3, "tests"), child.prompt(2), child.call(20, "clean")
    )
    pipeline.tell(main.presence(20, "waiting", alive=True), now=at(25))
    asked = calls(named(pipeline, "child"))["clean"]["id"]
    assert [(alert.kind, alert.call_id) for alert in pipeline.drain(at(900)).alerts()] == [("waiting", asked)]
    assert pipeline.tell(main.presence(900, "busy", alive=True), now=at(910)).alerts() == []
    (wait,) = named(pipeline, "child")["runs"][0]["waits"]
    assert (wait["start_ts"], wait["end_ts"], wait["call_id"]) == (at(20), at(900), asked)
