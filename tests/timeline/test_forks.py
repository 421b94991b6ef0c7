from itertools import permutations

import pytest

from tests.support.story import Story, at, calls, named, outline

original, fork, second_fork = Story("original"), Story("fork"), Story("second")


def history(story):
    call = story.call(1, "a"), story.result(2, "a", result="kept")
    return story.prompt(0, "Shared"), *call, story.say(3), story.spend(3, 100), story.end(3)


def own(story, seconds):
    work = story.whole_call(seconds + 1, seconds + 2, f"own-{story.session}")
    return story.prompt(seconds, "Own"), *work, story.spend(seconds + 2, 7)


CLAIMS = {
    "named": ((), (fork.seen(copied_from="original"),)),
    "named though older": (
        (original.seen(created_ts=at(9)),),
        (fork.seen(created_ts=at(0), copied_from="original"),),
    ),
    "created first": ((original.seen(created_ts=at(0)),), (fork.seen(created_ts=at(9)),)),
    "went its own way first": ((), ()),
}


@pytest.mark.parametrize("claim", CLAIMS)
@pytest.mark.parametrize("step", [1, -1], ids=["original first", "fork first"])
@pytest.mark.parametrize("one_by_one", [False, True], ids=["whole", "event by event"])
def test_copied_history_counts_once(pipeline, claim, step, one_by_one):
    files = [(*CLAIMS[claim][0], *history(original)), (*CLAIMS[claim][1], *history(fork), *own(fork, 10))]
    for file in files[::step]:
        for batch in [[event] for event in file] if one_by_one else [file]:
            pipeline.tell(*batch)
    kept, forked = named(pipeline, "original"), named(pipeline, "fork")
    assert (outline(kept), outline(forked)) == ([("Shared", ["a"])], [("Own", ["own-fork"])])
    assert (kept["usage"]["output_tokens"], forked["usage"]["output_tokens"]) == (100, 7)
    assert (calls(kept)["a"]["result"], forked["runs"][0]["idx"], forked["title"]) == ("kept", 1, "Own")
    assert [len(pipeline.messages(each["id"])) for each in (kept, forked)] == [4, 3]


def test_a_fork_keeps_history_whose_owner_is_never_seen(pipeline):
    pipeline.tell(fork.seen(copied_from="original"), *history(fork), *own(fork, 10))
    assert [outline(session) for session in pipeline.export()] == [[("Shared", ["a"]), ("Own", ["own-fork"])]]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_fork_of_a_fork_holds_only_its_own(pipeline, order):
    files = [
        (original.seen(created_ts=at(0)), *history(original)),
        (fork.seen(created_ts=at(9)), *history(fork), *own(fork, 10)),
        (second_fork.seen(created_ts=at(19)), *history(second_fork), *own(second_fork, 20)),
    ]
    for index in order:
        pipeline.tell(*files[index]).restart()
    assert [list(calls(session)) for session in pipeline.export()] == [["a"], ["own-fork"], ["own-second"]]


@pytest.mark.parametrize("step", [1, -1])
def test_a_copy_may_begin_in_the_middle_of_a_run(pipeline, step):
    files = [history(original), (fork.seen(copied_from="original"), *history(fork)[1:], *own(fork, 10))]
    for file in files[::step]:
        pipeline.tell(*file)
    assert [outline(session) for session in pipeline.export()] == [
        [("Shared", ["a"])],
        [("Own", ["own-fork"])],
    ]


def test_sessions_that_only_share_keys_are_no_forks(pipeline):
    pipeline.tell(original.prompt(0, "One"), original.call(1, "a"), fork.prompt(0, "Two"), fork.call(1, "a"))
    assert [list(calls(session)) for session in pipeline.export()] == [["a"], ["a"]]
