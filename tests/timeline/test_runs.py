import pytest

from runfall import events
from tests.support.story import Story, at, calls, named, outline

main, child = Story(), Story("child")


def launch():
    return (
        main.prompt(0, "Audit"),
        main.call(1, "go", "Agent"),
        main.spawn("go", child="child"),
        main.result(2, "go", task="t"),
        main.say(3),
        main.end(3),
    )


def test_a_run_starts_at_a_prompt_and_injected_text_starts_none(pipeline):
    pipeline.tell(main.prompt(0, "One"), main.say(1, "reminder", "system"), *main.whole_call(2, 3, "a"))
    pipeline.tell(main.say(4, "also this", "user"), main.prompt(9, "Two"))
    assert outline(named(pipeline)) == [("One", ["a"]), ("Two", [])]


def test_a_prompt_is_cut_in_its_run_and_whole_in_its_message(pipeline):
    session = named(pipeline.tell(main.prompt(0, "é" * 300)))
    assert session["runs"][0]["user_prompt"] == "é" * 200
    assert pipeline.messages(session["id"])[0].text == "é" * 300


def test_a_call_that_is_read_before_its_prompt_moves_to_that_run(pipeline):
    pipeline.tell(main.call(2, "a"))
    assert [run["trigger"] for run in named(pipeline)["runs"]] == ["wake"]
    session = named(pipeline.tell(main.prompt(1, "Late")))
    assert outline(session) == [("Late", ["a"])]
    assert {message.run_id for message in pipeline.messages(session["id"])} == {session["runs"][0]["id"]}


def test_earlier_history_renumbers_the_runs_and_keeps_their_ids(pipeline):
    (before,) = named(pipeline.tell(main.prompt(10, "Second")))["runs"]
    first, second = named(pipeline.tell(main.prompt(0, "First")))["runs"]
    assert (first["idx"], second["idx"], second["id"]) == (1, 2, before["id"])


def test_a_later_note_does_not_lengthen_a_finished_run(pipeline):
    pipeline.tell(
        main.prompt(0), main.say(5), main.end(5), main.say(600, "/compact", "system"), main.end(601)
    )
    assert named(pipeline)["runs"][0]["end_ts"] == at(5)


def test_work_after_the_end_reopens_the_run(pipeline):
    pipeline.tell(main.prompt(0), main.say(1), main.end(1), main.call(2, "a"))
    assert named(pipeline)["runs"][0]["status"] == "open"


def test_an_uncertain_end_counts_once_silence_has_followed(pipeline):
    pipeline.tell(main.prompt(0), main.say(1), main.end(1, certain=False), now=at(2))
    assert named(pipeline)["state"] == "working"
    session = named(pipeline.drain(at(12)))
    assert (session["state"], session["runs"][0]["status"]) == ("idle", "ok")


def test_a_run_stays_open_while_its_subagent_works_and_the_wake_continues_it(pipeline):
    pipeline.tell(*launch(), child.prompt(2), child.call(3, "inner"))
    assert (named(pipeline)["state"], named(pipeline)["runs"][0]["status"]) == ("working", "open")

    pipeline.tell(child.result(8, "inner"), child.say(9), child.end(9), main.task_ended(10, "t"))
    session = named(pipeline.tell(main.wake(10, "t"), *main.whole_call(11, 12, "after"), main.end(13)))
    assert outline(session) == [("Audit", ["go", "after"])]
    assert calls(session)["go"]["background"] == {"status": "ok", "end_ts": at(10), "exit_code": None}
    assert session["runs"][0]["time"] == {
        "model_ms": 4000,
        "waiting_ms": 0,
        "tools_ms": {"shell": 1000, "subagent": 8000},
    }


def test_a_wake_after_a_new_prompt_is_a_run_of_its_own(pipeline):
    pipeline.tell(*launch(), main.prompt(5, "Meanwhile"), main.say(6), main.wake(10, "t"), main.say(11))
    assert [(run["trigger"], run["user_prompt"]) for run in named(pipeline)["runs"]] == [
        ("prompt", "Audit"),
        ("prompt", "Meanwhile"),
        ("wake", ""),
    ]


def test_a_background_shell_neither_holds_its_run_open_nor_is_continued(pipeline):
    pipeline.tell(main.prompt(0), main.call(1, "serve"), main.result(2, "serve", task="t"), main.end(3))
    assert named(pipeline)["state"] == "idle"
    session = named(pipeline.tell(main.task_ended(60, "t", "error"), main.wake(60, "t"), main.say(61)))
    assert [run["end_ts"] for run in session["runs"]] == [at(3), at(61)]
    assert calls(session)["serve"]["background"] == {"status": "error", "end_ts": at(60), "exit_code": None}


def test_a_wake_in_which_nothing_happens_is_no_run(pipeline):
    pipeline.tell(main.prompt(0), main.say(1), main.end(1), main.wake(5), main.say(5, "ls", "system"))
    assert named(pipeline)["run_count"] == 1


def test_reverted_runs_are_kept_and_marked(pipeline):
    pipeline.tell(
        events.Undone(session="main", key="p0"), events.Rewound(session="main", ordinal=7, ts=at(25))
    )
    pipeline.restart().tell(*(main.prompt(ts, ordinal=n) for ts, n in [(0, 1), (10, 4), (20, 7), (30, 7)]))
    assert [run["undone"] for run in named(pipeline)["runs"]] == [True, False, True, False]


def test_an_attachment_is_no_part_of_the_prompt_unless_it_is_all_there_is(pipeline):
    picture = "[image: image/png, 12 bytes]"
    session = named(pipeline.tell(main.prompt(0, f"{picture}\nWhat is this?"), main.prompt(9, picture)))
    assert [session["title"], *(run["user_prompt"] for run in session["runs"])] == ["What is this?"] * 2 + [
        picture
    ]


@pytest.mark.parametrize("certain", [True, False])
def test_a_call_in_the_same_millisecond_as_an_end_but_after_it_reopens_the_turn(pipeline, certain):
    call = main.call(1, "a", place=events.place_at(at(1), 1))
    pipeline.tell(main.prompt(0), main.end(1, certain=certain), call, now=at(60))
    assert calls(named(pipeline))["a"]["status"] == "open"
    assert named(pipeline.tell(main.result(1, "a")))["state"] == "working"
