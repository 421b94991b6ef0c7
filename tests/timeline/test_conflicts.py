"""Two sessions that write one file."""

import pytest

from tests.support.pipeline import Pipeline
from tests.support.story import Story, at

one, two = Story("one"), Story("two")
BOTH_AT_WORK = (one.seen(cwd="/shop"), one.prompt(0, "Tax"), two.seen(cwd="/shop/api"), two.prompt(1, "Cart"))


def write(story, seconds, path="/shop/a.py", status="ok"):
    fields = {"path": path, "content": "x"}
    return story.whole_call(seconds, seconds + 1, f"w{seconds}", "write", status, input=fields)


def texts(pipeline):
    return sorted(alert.text for alert in pipeline.alerts() if alert.kind == "conflict")


@pytest.mark.parametrize("step", [1, -1], ids=["in order", "the later one first"])
def test_both_are_told_the_file_and_the_other_session(pipeline, step):
    pipeline.tell(*BOTH_AT_WORK, now=at(1))
    for events in [write(one, 2, "a.py"), write(two, 4, "../a.py")][::step]:
        pipeline.tell(*events, now=at(5))
    assert texts(pipeline) == [
        "Another session wrote the same file: /shop/a.py, also written by “Cart”",
        "Another session wrote the same file: /shop/a.py, also written by “Tax”",
    ]
    first, second = pipeline.alerts()
    assert (first.other_session_id, second.other_session_id) == (second.session_id, first.session_id)


def test_it_outlasts_both_runs_and_a_restart_and_ends_after_ten_minutes(pipeline):
    pipeline.tell(*BOTH_AT_WORK, *write(one, 2), one.end(4), now=at(4)).restart().drain(at(5))
    raised = texts(pipeline.tell(*write(two, 6), two.end(8), now=at(8)))
    assert len(raised) == 2
    assert texts(pipeline.restart().drain(at(600))) == raised
    assert texts(pipeline.drain(at(608))) == []


def test_more_files_join_the_same_alert(pipeline):
    patch = "*** Begin Patch\n*** Add File: /shop/a.py\n+x\n*** Add File: /shop/b.py\n+x\n*** End Patch"
    pipeline.tell(*BOTH_AT_WORK, *one.whole_call(2, 3, "p", "apply_patch", input=patch), now=at(3))
    before = {alert.id for alert in pipeline.tell(*write(two, 4), now=at(5)).alerts()}
    assert {alert.id for alert in pipeline.tell(*write(two, 6, "/shop/b.py"), now=at(7)).alerts()} == before
    assert "same 2 files: /shop/a.py, /shop/b.py" in texts(pipeline)[0]


@pytest.mark.parametrize(
    "later",
    [
        pytest.param(write(two, 4, "a.py"), id="another folder"),
        pytest.param(write(two, 4, status="error"), id="a failed edit"),
        pytest.param(write(two, 4, status="denied"), id="a denied edit"),
        pytest.param((one.seen(gateway="a"), two.seen(gateway="b"), *write(two, 4)), id="two gateways"),
        pytest.param(write(two, 700), id="too late"),
        pytest.param((two.seen(parent="one"), *write(two, 4)), id="its subagent"),
        pytest.param((one.end(4), two.prompt(5), *write(two, 6)), id="one after the other"),
    ],
)
def test_no_conflict(pipeline, later):
    pipeline.tell(*BOTH_AT_WORK, *write(one, 2, "a.py"), now=at(3))
    assert texts(pipeline.tell(*later, now=later[-1].ts)) == []


def test_two_subagents_of_one_session_can_conflict(pipeline):
    parents = Story("top").prompt(0), one.seen(parent="top"), two.seen(parent="top")
    pipeline.tell(*parents, *BOTH_AT_WORK, *write(one, 2), *write(two, 4), now=at(5))
    assert len(texts(pipeline)) == 2


@pytest.mark.parametrize("claim", [(), (two.seen(copied_from="one"),)], ids=["unnamed", "named"])
@pytest.mark.parametrize("one_by_one", [False, True], ids=["whole", "event by event"])
def test_an_edit_that_a_fork_copied_is_no_conflict(pipeline, claim, one_by_one):
    pipeline.tell(one.prompt(0), *write(one, 2), now=at(3))
    copy = [*claim, two.prompt(0), *write(two, 2), two.prompt(9, "Another way")]
    for batch in [[event] for event in copy] if one_by_one else [copy]:
        pipeline.tell(*batch, now=at(9))
    assert texts(pipeline) == []


def test_history_raises_none(tmp_path):
    with Pipeline(tmp_path) as pipeline:
        ago = (pipeline.store.created_ts - at(0)) / 1000 - 60
        pipeline.tell(one.prompt(ago), two.prompt(ago), *write(one, ago + 1), *write(two, ago + 3))
        assert texts(pipeline) == []


def test_a_write_from_before_the_first_start_can_be_overwritten(tmp_path):
    with Pipeline(tmp_path) as pipeline:
        start = (pipeline.store.created_ts - at(0)) / 1000
        pipeline.tell(one.prompt(start - 99), two.prompt(start - 99), *write(one, start - 90), now=at(start))
        assert len(texts(pipeline.tell(*write(two, start + 1), now=at(start + 2)))) == 2
