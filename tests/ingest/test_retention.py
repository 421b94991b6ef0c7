import pytest

from runfall.ingest.retention import ask_to_forget
from runfall.settings import Settings
from runfall.store import removal
from tests.support.pipeline import Pipeline
from tests.support.story import START, Story, at, named, outline

main, child, other = Story(), Story("child"), Story("other")
DAY = 86_400
SECRET = "correct-horse-battery"
SUBTREE = (
    main.seen(title=SECRET),
    main.prompt(0, SECRET),
    *main.whole_call(1, 5, "go", "Task"),
    main.spawn("go", child="child"),
    main.end(6),
    child.seen(parent="main"),
    child.prompt(2, SECRET),
)


def names(pipeline):
    return [session["native_id"] for session in pipeline.export()]


def tombstones(pipeline):
    with pipeline.store.reader.transaction() as db:
        return [kind for (kind,) in db.execute("SELECT kind FROM removals")]


def test_a_forgotten_session_leaves_no_trace_and_never_returns(pipeline):
    data_dir = pipeline.tell(*SUBTREE, other.prompt(9)).store.path.parent
    request = ask_to_forget(data_dir, named(pipeline)["id"])
    assert (names(pipeline.drain(at(10))), request.exists()) == (["other"], False)
    assert tombstones(pipeline) == ["sessions", "sessions"]

    newcomer = Story("newcomer")
    pipeline.restart().tell(
        *SUBTREE, main.prompt(99, SECRET), newcomer.seen(parent="main"), newcomer.prompt(99, SECRET)
    )
    assert names(pipeline) == ["other"]
    assert not [path.name for path in data_dir.glob("runfall.db*") if SECRET.encode() in path.read_bytes()]


def test_a_subagent_that_a_forgotten_session_names_before_it_is_read_is_forgotten_too(pipeline):
    ask_to_forget(pipeline.tell(main.prompt(0)).store.path.parent, named(pipeline)["id"])
    pipeline.drain(at(10)).tell(main.call(11, "go", "Task"), main.spawn("go", child="child"))
    assert names(pipeline.restart().tell(child.prompt(12, SECRET), now=at(13))) == []


def test_a_session_with_nothing_to_show_is_pruned_too(tmp_path):
    with Pipeline(tmp_path, now=START, settings=Settings(keep_days=3)) as pipeline:
        pipeline.tell(main.seen(title=SECRET), main.say(0, SECRET, "system")).drain(at(4 * DAY))
        with pipeline.store.reader.transaction() as db:
            assert db.execute("SELECT count(*) FROM messages").fetchone() == (0,)


def test_a_record_in_the_future_hides_no_new_work_of_a_removed_session(pipeline):
    old = (main.prompt(0, SECRET), main.say(365 * DAY, SECRET))
    session_id = named(pipeline.tell(*old, now=at(1)))["id"]
    with pipeline.store.writing(at(5)) as writer:
        removal.forget(writer, [session_id], for_good=False)
    pipeline.restart().tell(*old, main.prompt(9, "Back"), now=at(9))
    assert [message.text for message in pipeline.messages(session_id)] == ["Back"]


def test_old_sessions_are_pruned_and_only_new_work_brings_one_back(tmp_path):
    with Pipeline(tmp_path, now=START, settings=Settings(keep_days=3)) as pipeline:
        pipeline.tell(*SUBTREE, other.prompt(2 * DAY))
        assert names(pipeline.drain(at(4 * DAY))) == ["other"]
        assert names(pipeline.restart().tell(*SUBTREE)) == ["other"]
        assert outline(named(pipeline.tell(*SUBTREE, main.prompt(4 * DAY, "Back")))) == [("Back", [])]


def test_a_session_is_kept_while_a_subagent_of_it_is_recent(tmp_path):
    with Pipeline(tmp_path, now=START, settings=Settings(keep_days=3)) as pipeline:
        assert names(pipeline.tell(*SUBTREE, child.say(2 * DAY), now=at(4 * DAY))) == ["main", "child"]


def test_tombstones_last_seven_days_and_then_older_cursors_are_marked_void(pipeline):
    pipeline.tell(main.call(2, "a")).tell(main.prompt(1))
    assert tombstones(pipeline.drain(at(6 * DAY))) == ["runs"]
    assert tombstones(pipeline.drain(at(8 * DAY))) == []
    with pipeline.store.reader.transaction() as db:
        assert db.execute("SELECT value > 0 FROM meta WHERE name = 'horizon'").fetchone() == (1,)


@pytest.mark.parametrize("is_pruned", [True, False])
def test_a_fork_keeps_the_history_that_it_shared_with_a_removed_session(tmp_path, is_pruned):
    def work(story):
        return story.prompt(0, "Shared"), *story.whole_call(1, 2, "a"), story.spend(2, 7), story.end(3)

    with Pipeline(tmp_path, now=at(2 * DAY), settings=Settings(keep_days=3)) as pipeline:
        pipeline.tell(*work(main), other.seen(copied_from="main"), *work(other), other.prompt(2 * DAY, "Own"))
        assert outline(named(pipeline, "other")) == [("Own", [])]
        if not is_pruned:
            ask_to_forget(tmp_path, named(pipeline)["id"])
        (fork,) = pipeline.drain(at(4 * DAY if is_pruned else 2 * DAY + 9)).restart().export()
        assert (outline(fork), fork["usage"]["output_tokens"]) == ([("Shared", ["a"]), ("Own", [])], 7)
        assert len(pipeline.messages(fork["id"])) == 4
