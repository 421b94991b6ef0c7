import sqlite3
import stat
import sys
from contextlib import closing

import pytest

from runfall.store import Store, StoreError, StoreInUseError, open_reader
from tests.support.pipeline import Pipeline


def test_a_store_keeps_its_identity_and_is_private(tmp_path):
    with Store.open(tmp_path / "new") as first:
        assert sys.platform == "win32" or stat.S_IMODE(first.path.stat().st_mode) == 0o600
    with Store.open(tmp_path / "new") as second:
        assert (second.id, second.created_ts) == (first.id, first.created_ts)


def test_a_second_writer_is_refused_until_the_first_is_gone(tmp_path):
    with Store.open(tmp_path), pytest.raises(StoreInUseError, match="--data-dir"):
        Store.open(tmp_path)
    Store.open(tmp_path).close()


@pytest.mark.parametrize("open_it", [Store.open, open_reader])
def test_a_store_from_a_newer_release_is_refused_untouched(tmp_path, open_it):
    with closing(sqlite3.connect(tmp_path / "runfall.db")) as db:
        db.executescript("CREATE TABLE future (x); PRAGMA user_version = 999")
    before = (tmp_path / "runfall.db").read_bytes()
    with pytest.raises(StoreError, match=r"newer runfall.*Upgrade"):
        open_it(tmp_path)
    assert (tmp_path / "runfall.db").read_bytes() == before


def test_a_damaged_store_is_set_aside_and_the_status_says_where(tmp_path):
    (tmp_path / "runfall.db").write_bytes(b"not a database" * 100)
    with Pipeline(tmp_path) as pipeline:
        (aside,) = tmp_path.glob("runfall.corrupt-*.db")
        assert aside.read_bytes() == b"not a database" * 100
        assert [(each.state, str(aside) in each.detail) for each in pipeline.drain().status()] == [
            ("warning", True)
        ]


def test_a_data_folder_that_cannot_be_made_names_the_option(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="--data-dir"):
        Store.open(tmp_path / "file" / "data")
