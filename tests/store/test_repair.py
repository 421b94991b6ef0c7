"""One unreadable value costs only itself, and comes back if it can."""

import pytest

from runfall.store import queries
from runfall.store.changes import Filter, changes_since
from runfall.store.transcript import Pager
from tests.faults.homes import Homes, contents
from tests.support.search import find
from tests.support.story import Story, at, named, outline

main = Story()


def first(table, where="1"):
    return f"WHERE id = (SELECT min(id) FROM {table} WHERE {where})"


BAD_UTF8 = """CAST(replace(row, '"name":"', '"name":"' || x'ff') AS TEXT)"""
DERIVED = {
    "session": f"UPDATE sessions SET row = 'torn' {first('sessions')}",
    "run": f"""UPDATE runs SET row = replace(row, '"status":"ok"', '"status":"new"') {first("runs")}""",
    "call": f"UPDATE calls SET row = {BAD_UTF8} {first('calls')}",
    "text's role": f"UPDATE messages SET role = 'new' {first('messages', 'call_id IS NULL')}",
    "result's role": f"UPDATE messages SET role = 'new' {first('messages', 'call_id NOT NULL')}",
}
READ_AGAIN = {
    "frames": "UPDATE bodies SET frame = x'00'",
    "words": "UPDATE messages SET words = CAST(words || x'ff' AS TEXT) WHERE role = 'user'",
    "facts": "UPDATE sessions SET facts = x'c1'",
    "session items": "UPDATE session_items SET item = x'c1'",
    "call items": "UPDATE calls SET item = x'c1'",
    "text items": "UPDATE messages SET item = x'c1' WHERE item NOT NULL",
    "turn ends": "UPDATE turn_ends SET item = x'c1'",
}


def spoil(pipeline, sql):
    with pipeline.store.writing(0) as writer:
        assert writer.db.execute(sql).rowcount
    pipeline.restart().survives_faults = True


def read_all(pipeline):
    with pipeline.store.reader.transaction() as db:
        return changes_since(db, 0, Filter(history=True)).rows


def warning(pipeline):
    return next(each.detail for each in pipeline.status() if each.name == "store")


@pytest.fixture
def told(pipeline):
    for start in (0, 10, 20):
        work = main.call(start + 1, f"c{start}"), main.result(start + 2, f"c{start}", result="out")
        pipeline.tell(main.prompt(start), *work, main.spend(start + 2, 5), main.end(start + 3), now=at(30))
    return pipeline


@pytest.mark.parametrize("damage", DERIVED)
def test_a_row_is_skipped_alone_then_derived_again_with_no_transcript(told, damage):
    data_dir = told.store.path.parent
    expected, count = contents(data_dir), len(read_all(told))
    spoil(told, DERIVED[damage])
    rev = told.store.rev
    assert len(read_all(told)) == count - 1
    assert "set aside: 1." in warning(told.drain())
    assert (contents(data_dir), len(read_all(told))) == (expected, count)
    assert told.store.rev > rev  # subscribers are sent the row


@pytest.mark.parametrize("damage", READ_AGAIN)
def test_with_no_transcript_the_rest_is_kept_and_work_goes_on(told, damage):
    before = outline(named(told))
    spoil(told, READ_AGAIN[damage])
    read_all(told)
    told.tell(main.prompt(40, "More"), *main.whole_call(41, 42, "new"), main.end(43), now=at(50))
    assert outline(named(told)) == [*before, ("More", ["new"])]
    assert named(told)["usage"]["output_tokens"] == 15
    assert "set aside" in warning(told)


@pytest.mark.parametrize("damage", READ_AGAIN)
def test_what_only_a_transcript_holds_is_read_again(tmp_path, damage):
    with Homes(tmp_path / "homes") as homes, homes.pipeline(tmp_path / "data") as pipeline:
        homes.turn("one")
        homes.turn("one", "Second")
        spoil(pipeline.drain(), READ_AGAIN[damage])
        read_all(pipeline)
        homes.turn("one", "Third")
        for _ in range(3):  # a reading can meet further unreadable values
            pipeline.drain()
        assert contents(tmp_path / "data") == homes.clean_contents()
        assert "set aside" in warning(pipeline)


def test_a_page_is_filled_past_unreadable_rows(told):
    session_id = named(told)["id"]
    spoil(told, "UPDATE runs SET row = 'torn' WHERE idx > 1")
    spoil(told, "UPDATE messages SET role = 'new' WHERE role = 'user'")
    with told.store.reader.transaction() as db:
        assert [run.idx for run in queries.runs(db, session_id, None, 1)] == [1]
        page = Pager(db, session_id).after(None, 4)
        assert (len(page.messages), page.has_next) == (4, True)
        assert [hit.role for hit in find(db, "Do it", 10)] == ["title"]
