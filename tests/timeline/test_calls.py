import pytest

from runfall.events import CallAbandoned, Timing, place_at
from runfall.timeline.bodies import BODY_LIMIT
from tests.support.story import Story, at, calls, named

main = Story()


@pytest.mark.parametrize(
    "evidence",
    [
        [main.prompt(9), main.say(10)],
        [main.end(9, "interrupted")],
        [main.presence(9, "gone")],
        [CallAbandoned(session="main", key="a")],
    ],
    ids=["a later run", "an abort", "a dead process", "a placeholder"],
)
def test_an_unanswered_call_is_interrupted_on_evidence_and_a_real_result_overrides_it(pipeline, evidence):
    pipeline.tell(main.prompt(0), main.call(1, "a"))
    call = calls(named(pipeline.tell(*evidence)))["a"]
    assert (call["status"], call["end_ts"]) == ("interrupted", None)
    call = calls(named(pipeline.tell(main.result(5, "a"))))["a"]
    assert (call["status"], call["end_ts"]) == ("ok", at(5))


def test_neither_age_nor_a_bare_prompt_is_evidence(pipeline):
    pipeline.tell(main.prompt(0), main.call(1, "a"), main.prompt(9), now=at(86_400))
    assert calls(named(pipeline))["a"]["status"] == "open"


def test_a_result_with_no_call_is_a_call_of_no_length(pipeline):
    call = calls(named(pipeline.tell(main.prompt(0), main.result(4, "a", result="out"))))["a"]
    assert (call["start_ts"], call["end_ts"], call["result"], call["input"]) == (at(4), at(4), "out", None)


@pytest.mark.parametrize("step", [1, -1])
def test_the_better_time_the_fuller_body_and_the_graver_status_win(pipeline, step):
    feeds = [
        (main.call(1, "a", input={}), main.result(9, "a", "error", result="the whole output", exit_code=2)),
        (
            main.call(2, "a", timing=Timing.MEASURED),
            main.result(3, "a", result="the", timing=Timing.MEASURED),
        ),
        (main.call(0.5, "a", input=None, timing=Timing.INFERRED),),
    ]
    for feed in feeds[::step]:
        pipeline.tell(main.prompt(0), *feed)
    call = calls(named(pipeline))["a"]
    assert (call["start_ts"], call["end_ts"], call["approximate"]) == (at(2), at(3), False)
    assert (call["status"], call["exit_code"]) == ("error", 2)
    assert (call["input"], call["result"], call["summary"]) == ({"command": "a"}, "the whole output", "a")


def test_an_inferred_time_is_marked(pipeline):
    pipeline.tell(main.call(1, "a", timing=Timing.INFERRED), main.result(2, "a"))
    assert calls(named(pipeline))["a"]["approximate"]


def test_a_reply_is_exploded_and_each_result_points_at_its_call(pipeline):
    reply = place_at(at(1))
    asked = [main.call(1, key, place=reply + n, reply_place=reply) for n, key in [(2, "b"), (1, "a")]]
    pipeline.tell(main.prompt(0), main.say(1, "Two things."), *asked, main.result(2, "b", result="B"))
    session = named(pipeline)
    _, text, a, b, result = pipeline.messages(session["id"])
    assert list(calls(session)) == ["a", "b"]
    assert (a.role, a.tool_input, a.parent_message_index) == ("tool_call", '{"command":"a"}', text.index)
    assert (result.role, result.text, result.call_id) == ("tool_result", "B", b.call_id)


def test_huge_bodies_keep_their_head_their_tail_and_their_shape(pipeline):
    huge = "head" + "é" * BODY_LIMIT + "tail"
    pipeline.tell(main.call(1, "a", input={"path": "x", "content": huge}), main.result(2, "a", result=huge))
    session = named(pipeline)
    call = calls(session)["a"]
    assert call["input"]["path"] == "x"
    for text in (call["result"], call["input"]["content"]):
        assert (text[:4], text[-4:]) == ("head", "tail")
        assert "bytes cut by runfall" in text
        assert len(text.encode()) < BODY_LIMIT + 100
    assert [(len(m.text or m.tool_input), m.truncated) for m in pipeline.messages(session["id"])] == [
        (2000, True)
    ] * 2


def test_usage_counts_each_request_once_at_its_largest(pipeline):
    pipeline.tell(main.prompt(0), main.spend(1, 5, input_tokens=3), main.spend(1, 40, input_tokens=3))
    assert named(pipeline)["usage"]["cost_usd"] is None
    usage = named(pipeline.tell(main.spend(1, 5), main.spend(2, 2, cost_usd=0.25)))["usage"]
    assert (usage["output_tokens"], usage["input_tokens"], usage["cost_usd"]) == (42, 3, 0.25)


def test_an_event_with_an_impossible_field_is_counted_and_the_others_are_folded(pipeline):
    pipeline.tell(main.prompt(0), main.say(1, text=7), main.spend(1, 10**30), main.call(2, "a"))
    assert list(calls(named(pipeline))) == ["a"]
    assert pipeline.ingester.status().sources[0].skipped == 2


def test_no_name_makes_a_row_huge(pipeline):
    huge = "x" * 100_000
    story = Story(huge)
    pipeline.tell(story.seen(cwd=huge, title=huge), story.call(1, huge, huge, input=None, mcp_server=huge))
    assert 0 < len(str(pipeline.export())) < 10_000
