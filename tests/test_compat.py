import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

from runfall.compat import sqlite_uri


def test_sqlite_accepts_the_uri_of_a_file_on_a_windows_share():
    uri = sqlite_uri(PureWindowsPath(r"\\nas\my home\runfall.db"))
    assert uri == "file:////nas/my%20home/runfall.db"
    with closing(sqlite3.connect(f"{uri}?mode=memory", uri=True)) as db:
        assert db.execute("SELECT 1").fetchone() == (1,)
