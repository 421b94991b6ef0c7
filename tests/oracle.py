"""Every recording's rows, frozen, so that no result changes unnoticed.

After a change that is meant to alter results, run `scripts/freeze-oracle`, and say why in the commit.
"""

import json
import lzma
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.agents.claude_code import recordings as claude_code
from tests.agents.opencode import stores as opencode
from tests.faults.homes import contents
from tests.support import gateway_recording as openclaw
from tests.support.pipeline import Pipeline

FIXTURES = Path(__file__).parent / "fixtures"
NOW = opencode.T0


def _recordings():
    for archive in sorted(FIXTURES.glob("*/*.tar.xz")):
        if archive.parent.name != "stores":
            yield f"{archive.parent.name}/{archive.name.removesuffix('.tar.xz')}"
    folders = (*FIXTURES.glob("claude-code/cases/*"), *FIXTURES.glob("codex/**/sessions/.."))
    yield from sorted(folder.resolve().relative_to(FIXTURES).as_posix() for folder in folders)


RECORDINGS = list(_recordings())


def unpack(recording, home):
    agent, _, name = recording.partition("/")
    if (FIXTURES / recording).is_dir():
        shutil.copytree(FIXTURES / recording, home)
    elif agent == "claude-code":
        claude_code.write(home, claude_code.transcripts_of(name))
    else:
        {"openclaw": openclaw, "opencode": opencode}[agent].unpack(name, home)
    return home


def read(recording):
    with TemporaryDirectory() as scratch:
        home, data = unpack(recording, Path(scratch, "home")), Path(scratch, "data")
        with Pipeline.of(data, recording.partition("/")[0], home, now=NOW) as pipeline:
            pipeline.drain()
        return contents(data)


def frozen():
    return json.loads(lzma.decompress((FIXTURES / "oracle.json.xz").read_bytes()))


def differences(old, new, path=""):
    """Each value that differs, with its path. A field that was added is no difference; a row is."""
    if isinstance(old, list) and isinstance(new, list) and all(map(_is_row, old + new)):
        old, new = ({row["id"]: row for row in rows} for rows in (old, new))
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() | {key for key in new if _is_row(new[key])}:
            yield from differences(old.get(key), new.get(key), f"{path}/{key}")
    elif old != new:
        yield f"{path}: {str(old)[:200]} became {str(new)[:200]}"


def _is_row(value):
    return isinstance(value, dict) and "id" in value


if __name__ == "__main__":
    rows = {recording: read(recording) for recording in RECORDINGS}
    if (FIXTURES / "oracle.json.xz").exists():
        sys.stdout.writelines(f"{line}\n" for line in sorted(differences(frozen(), rows)))
    (FIXTURES / "oracle.json.xz").write_bytes(lzma.compress(json.dumps(rows, sort_keys=True).encode()))
