"""How full a session's context is, and where it was compacted."""

from itertools import permutations

from msgspec.structs import replace

from tests.support.pipeline import fold
from tests.support.story import Story, at, named

main = Story()
COMPACTED = replace(main.say(3, "A summary", "system"), notice="compaction")
MARKS = [{"ts": at(3)}]


def test_it_is_the_input_of_the_last_request_in_any_order():
    requests = (
        main.spend(1, 5, input_tokens=900),
        main.spend(2, 5, input_tokens=10, cache_read_tokens=200, cache_write_tokens=30),
        main.spend(3, 5, input_tokens=7, context_tokens=0),
    )
    for order in permutations(requests):
        (session,) = fold([main.prompt(0), *order])
        assert (session["context"], session["quota"]) == ({"tokens": 240, "window": None}, None)


def test_it_is_unknown_from_a_compaction_until_the_next_request(pipeline):
    pipeline.tell(main.seen(context_window=1000), main.prompt(0), main.spend(1, 5, input_tokens=900))
    session = named(pipeline.tell(COMPACTED))
    assert (session["context"], session["runs"][0]["compactions"]) == (None, MARKS)
    session = named(pipeline.restart().tell(main.spend(4, 5, input_tokens=80), main.say(4)))
    assert (session["context"], session["runs"][0]["compactions"]) == (
        {"tokens": 80, "window": 1000},
        MARKS,
    )
