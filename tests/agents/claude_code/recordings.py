"""What real releases wrote when a scripted model drove them, and a way to write it again as it happened."""

import json
import tarfile
from functools import cache
from pathlib import Path

from tests.support.pipeline import calls_of

AGENT = "claude-code"
FIXTURES = Path(__file__).parents[2] / "fixtures" / AGENT
RELEASES = ("1.0.128", "2.0.77", "2.1.50", "2.1.358", "2.1.358-late-lines")
FEATURES = tuple(
    f"2.1.358-{name}" for name in ("fork", "goal", "paste", "planning", "team", "wakeup-sdk", "workflow")
)
CASES = sorted(path.name for path in (FIXTURES / "cases").iterdir())
LATER = 1_798_174_000_000  # minutes after the last recording of a release ends
AFTER_FEATURES = 1_798_221_600_000


@cache
def files_of(release):
    with tarfile.open(FIXTURES / f"{release}.tar.xz") as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive if entry.isfile()}


def truth_of(release):
    return json.loads(files_of(release)["truth.json"])


def transcripts_of(release):
    return {name: data for name, data in files_of(release).items() if name.startswith("projects/")}


def write(home, files, mode="wb"):
    for name, data in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        with (home / name).open(mode) as file:
            file.write(data)
    return home


def replay(release, home):
    """Makes each recorded write in turn, and yields its time."""
    files = files_of(release)
    for row in map(json.loads, files["writes.jsonl"].splitlines()):
        name = row["path"]
        if row.get("deleted"):
            (home / name).unlink(missing_ok=True)
        elif "content" in row:
            write(home, {name: row["content"].encode()})
        elif name in files:
            written = (home / name).stat().st_size if (home / name).exists() else 0
            write(home, {name: files[name][written : row["size"]]}, "ab")
        yield row["t_ms"]


def session_of(sessions, prefix):
    (session,) = (each for each in sessions if each["native_id"].startswith(prefix))
    return session


def run_of(sessions, prompt):
    (run,) = (run for session in sessions for run in session["runs"] if run["user_prompt"] == prompt)
    return run


def all_calls(sessions):
    return [call for session in sessions for call in calls_of(session)]
