"""A newer reader replaces what an older one made, except where the records are gone."""

from tempfile import TemporaryDirectory

import pytest

from runfall.events import ProcessSeen, Waited
from runfall.ingest import supervisor
from runfall.model import Process
from runfall.timeline import parts
from tests.faults.homes import contents
from tests.support.pipeline import Pipeline, calls_of
from tests.support.story import Story, at, calls, named, outline

main, child = Story(), Story("child")
NOW = at(100)


def run(start, story=main):
    key = f"c{start}"
    work = story.call(start + 1, key), story.result(start + 2, key, result="out"), story.spend(start + 2, 5)
    return story.prompt(start, f"Run {start}"), *work, story.say(start + 3), story.end(start + 3)


RIGHT = (main.seen(cwd="/shop"), *run(0), *run(10), *run(20))
MISTAKES = {
    "a run too many": (*RIGHT, main.prompt(11.5, "Injected")),
    "a run at the end": (*RIGHT, main.prompt(30, "/exit")),
    "a run at the start": (main.prompt(-5, "Caveat"), *RIGHT),
    "a missed run": tuple(each for each in RIGHT if each != run(10)[0]),
    "a call's status": (*RIGHT, main.result(12, "c10", "error")),
    "a run's status": (*RIGHT, main.end(13.5, "interrupted")),
    "a family": (*RIGHT, main.call(11, "c10", "Task", input={"description": "a far longer input"})),
    "a call too many": (*RIGHT, *main.whole_call(11.2, 11.4, "phantom")),
    "too much usage": (*RIGHT, main.spend(12, 500), main.spend(12.5, 9)),
    "a title": (*RIGHT, main.seen(title="Wrong", model="wrong")),
    "a longer text": (*RIGHT, main.say(13, "Done, with markup to strip")),
    "an abandoned task": (*RIGHT, main.result(12, "c10", task="job"), main.task_ended(15, "job", "error")),
}


@pytest.fixture
def upgrade(pipeline, monkeypatch):
    def restart_with_a_newer_reader():
        for module in (supervisor, parts):
            monkeypatch.setattr(module, "READER_VERSION", module.READER_VERSION + 1)
        return pipeline.restart()

    pipeline.now = NOW
    return restart_with_a_newer_reader


def stored(pipeline):
    return contents(pipeline.store.path.parent)


def fresh(*events):
    with TemporaryDirectory() as scratch, Pipeline(scratch, now=NOW) as pipeline:
        return stored(pipeline.tell(*events))


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_reread_ends_equal_to_a_fresh_reading(pipeline, upgrade, mistake):
    assert stored(pipeline.tell(*MISTAKES[mistake], stream="file")) != fresh(*RIGHT)
    assert stored(upgrade().tell(*RIGHT, stream="file", reread=True)) == fresh(*RIGHT)


@pytest.mark.parametrize("mistake", MISTAKES)
@pytest.mark.parametrize("cut", [9, len(RIGHT)])
def test_a_reread_survives_a_restart_midway(pipeline, upgrade, mistake, cut):
    pipeline.tell(*MISTAKES[mistake], stream="file")
    upgrade().queue(*RIGHT[:cut], stream="file", reread=True, caught_up=False).told.indexing = lambda: True
    pipeline.ingester._poll()
    assert pipeline.ingester._work()  # commits the first part, while indexing goes on
    assert stored(pipeline.restart().tell(*RIGHT[cut:], stream="file", reread=True)) == fresh(*RIGHT)


def test_a_session_whose_files_are_gone_keeps_all_that_it_has(pipeline, upgrade):
    before = stored(pipeline.tell(*RIGHT, main.seen(title="Mine"), stream="file"))
    assert stored(upgrade().drain()) == before
    session = named(pipeline.tell(*run(30), stream="resumed"))
    assert (len(session["runs"]), session["title"], session["usage"]["output_tokens"]) == (4, "Mine", 20)


@pytest.mark.parametrize(
    "gone", [slice(0, 7), slice(7, 13), slice(13, None), slice(14, None), slice(15, None)]
)
def test_the_part_whose_file_is_gone_is_kept(pipeline, upgrade, gone):
    before = stored(pipeline.tell(*RIGHT))
    upgrade().queue(*RIGHT[: gone.start], stream="before", reread=True)
    pipeline.tell(*RIGHT[gone.stop or len(RIGHT) :], stream="after", reread=True)
    assert stored(pipeline) == before


def test_the_rest_is_corrected_though_a_part_is_gone(pipeline, upgrade):
    pipeline.tell(*MISTAKES["a run too many"])
    session = named(upgrade().tell(*run(10), *run(20), stream="second", reread=True))
    assert outline(session) == [(f"Run {start}", [f"c{start}"]) for start in (0, 10, 20)]


@pytest.mark.parametrize("is_gone", [True, False])
def test_a_link_that_is_not_read_again_stays_only_if_the_subagents_file_is_gone(pipeline, upgrade, is_gone):
    pipeline.tell(*RIGHT).tell(*run(1, child), main.spawn("c0", child="child"))
    upgrade().queue(*RIGHT, stream="main", reread=True)
    pipeline.tell(*(() if is_gone else run(1, child)), stream="child", reread=True)
    assert bool(calls(named(pipeline))["c0"]["child_session_id"]) == is_gone


def test_what_the_probe_saw_is_kept(pipeline, upgrade):
    waited = Waited(session="main", key="c0", ts=at(1), end_ts=at(1.5), ground="observed")
    sighted = ProcessSeen(session="main", ts=at(1), process=Process(pid=7, alive=False))
    pipeline.tell(*MISTAKES["a title"], waited, sighted)
    session = named(upgrade().tell(*RIGHT, reread=True))
    assert (session["title"], session["process"]["pid"]) == ("Run 0", 7)
    assert [len(each["waits"]) for each in session["runs"] if each["idx"] == 1] == [1]


def test_an_abridged_feed_fills_in_an_older_reading_and_replaces_none_of_it(pipeline, upgrade):
    begun = main.prompt(0), main.call(1, "make"), main.result(2, "make", exit_code=0), main.call(3, "test")
    pipeline.tell(*begun)
    upgrade().tell(*begun[:2], main.result(2, "make"), begun[3], main.result(4, "test"), abridged=True)
    (session,) = pipeline.export()
    assert [(call["status"], call["exit_code"]) for call in calls_of(session)] == [("ok", 0), ("ok", None)]
