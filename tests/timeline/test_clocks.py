"""A clock that steps back, or one record stamped in the future, must not change what is working."""

from msgspec.structs import replace

from runfall.events import place_at
from tests.support.story import Story, at, calls, named, outline

main = Story()
HOUR, YEAR = 3_600, 365 * 86_400


def in_file_order(*events):
    """Gives places as decoders do: a record never comes before the one above it."""
    place = 0
    for event in events:
        place = max(place + 1, place_at(event.ts))
        yield replace(event, place=place)


def test_a_prompt_after_the_clock_stepped_back_is_the_last_run_and_works(pipeline):
    fast = (main.prompt(HOUR, "First"), *main.whole_call(HOUR + 1, HOUR + 2, "a"), main.end(HOUR + 3))
    pipeline.tell(*in_file_order(*fast, main.prompt(10, "Second"), main.call(11, "b")), now=at(12))
    session = named(pipeline)
    assert outline(session) == [("First", ["a"]), ("Second", ["b"])]
    assert (session["state"], calls(session)["b"]["status"], session["last_ts"]) == (
        "working",
        "open",
        at(11),
    )


def test_a_run_in_which_the_clock_stepped_back_still_ends(pipeline):
    events = (main.prompt(HOUR), main.call(HOUR + 1, "a"), main.result(5, "a"), main.say(6), main.end(6))
    session = named(pipeline.tell(*in_file_order(*events), now=at(7)))
    assert (session["state"], session["last_run_status"]) == ("idle", "ok")


def test_one_record_in_the_future_does_not_keep_a_dead_session_working(pipeline):
    pipeline.tell(*in_file_order(main.prompt(0), main.say(YEAR), main.call(2, "a")), now=at(3))
    assert named(pipeline)["state"] == "working"
    assert named(pipeline.drain(at(3 * HOUR)))["state"] == "stale"


def test_silence_ends_a_turn_whose_last_record_is_in_the_future(pipeline):
    pipeline.tell(*in_file_order(main.prompt(0), main.say(YEAR), main.end(YEAR, certain=False)), now=at(3))
    assert named(pipeline.drain(at(20)))["state"] == "idle"


def test_a_death_ends_a_call_that_is_stamped_in_the_future(pipeline):
    pipeline.tell(main.prompt(0), main.call(YEAR, "a"), now=at(3))
    session = named(pipeline.tell(main.presence(9, "gone"), now=at(9)))
    assert (session["state"], calls(session)["a"]["status"]) == ("idle", "interrupted")


def test_a_process_that_reports_after_the_clock_stepped_back_is_believed(pipeline):
    pipeline.tell(main.prompt(0), main.call(1, "a"), main.presence(HOUR, "idle", alive=True), now=at(2))
    assert named(pipeline.tell(main.presence(3, "waiting", alive=True), now=at(3)))["state"] == "waiting"


def test_a_call_that_is_stamped_in_the_future_gets_stuck_by_our_clock(pipeline):
    pipeline.tell(main.prompt(0), now=at(1)).tell(main.call(HOUR, "a"), now=at(2))
    assert [alert.kind for alert in pipeline.drain(at(400)).alerts()] == ["stuck"]
