import pytest

from runfall.ingest import supervisor
from runfall.timeline import parts
from tests.support.story import Story, calls, named

main = Story()
OLD = -86_400


@pytest.fixture
def ended(pipeline):
    """The calls that commits announced as having just ended."""
    found = []
    pipeline.ingester.on_commit(lambda commit: found.extend(call.native_id for _, call in commit.ended))
    return found


def news(pipeline):
    with pipeline.store.reader.transaction() as db:
        count = "SELECT count(*) FROM {} WHERE live"
        return [db.execute(count.format(table)).fetchone()[0] for table in ("runs", "calls", "messages")]


def upgrade_the_reader(monkeypatch):
    for module in (supervisor, parts):
        monkeypatch.setattr(module, "READER_VERSION", module.READER_VERSION + 1)


def test_finished_history_is_no_news_though_it_is_read_in_slices(pipeline, ended):
    pipeline.tell(main.prompt(OLD), main.call(OLD + 1, "a"), caught_up=False)
    pipeline.tell(main.result(OLD + 2, "a"), main.end(OLD + 3))
    assert (news(pipeline), ended) == ([0, 0, 0], [])


def test_a_call_that_was_open_at_the_start_is_news_to_its_end(pipeline, ended):
    pipeline.tell(main.prompt(OLD), *main.whole_call(OLD + 1, OLD + 2, "old"), main.call(OLD + 3, "a"))
    assert news(pipeline) == [1, 1, 1]
    pipeline.tell(main.result(OLD + 4, "a")).tell(main.result(OLD + 4, "a", result="fuller"))
    assert (news(pipeline), ended) == ([1, 1, 2], ["a"])


def test_a_better_reader_corrects_rows_and_the_others_keep_their_rev(pipeline, monkeypatch):
    def read(status, **batch):
        work = *main.whole_call(1, 2, "same"), *main.whole_call(3, 4, "misread", status=status)
        return pipeline.tell(main.prompt(0), *work, main.say(5), main.end(5), **batch).export(revs=True)[0]

    before = read("error", checkpoints={"file": b"end", "deleted since": b"end"})
    messages = pipeline.messages(before["id"])
    upgrade_the_reader(monkeypatch)
    assert pipeline.store.checkpoints.load("told", supervisor.READER_VERSION) == (
        {},
        {"file", "deleted since"},
    )

    announced = []
    pipeline.restart().ingester.on_commit(lambda commit: announced.extend(commit.ended))
    after = read("ok", checkpoints={"file": b"end"}, reread=True)
    assert calls(named(pipeline))["misread"]["status"] == "ok"
    assert (calls(after)["same"], pipeline.messages(after["id"])) == (calls(before)["same"], messages)
    assert (news(pipeline)[1], announced) == (1, [])
    assert pipeline.store.checkpoints.load("told", supervisor.READER_VERSION) == ({"file": b"end"}, set())


def test_a_call_that_history_ends_in_another_file_did_not_just_end(pipeline, ended):
    pipeline.queue(main.prompt(OLD), main.call(OLD + 1, "old"), main.call(OLD + 1, "live"), stream="first")
    pipeline.tell(main.result(OLD + 2, "old"), main.result(0, "live"), stream="second")
    assert ended == ["live"]
