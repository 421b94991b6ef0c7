"""Makes the store of this release that later ones must open: `scripts/make-store-fixture`.

Its archive holds the store, what it held (`contents.json`), the agents' homes once their open calls had
ended (`homes/`), and what it held after reading that (`resumed.json`).
"""

import json
import shutil
import tarfile
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from runfall import __version__
from runfall.events import Prompted
from runfall.tail import lines
from tests.agents.claude_code import recordings as claude_code
from tests.agents.codex import rollouts as codex
from tests.agents.opencode import stores as opencode
from tests.faults.homes import NAMES, Homes, contents
from tests.support import gateway_recording as openclaw
from tests.support.pipeline import Pipeline, open_home

FOLDER = Path(__file__).parents[1] / "fixtures/stores"
NOW = opencode.T0 + 60_000
READ_BEFORE = "Already read"


class Moved:
    """A source that goes by the same name wherever its folder is, and notes the prompts that it reads."""

    def __init__(self, agent, folder):
        self._source = open_home(agent, folder / agent)
        self.name = f"{agent}:/home/dev/{folder.name}/{agent}"
        self.prompts = []

    def __getattr__(self, name):
        return getattr(self._source, name)

    def start(self, context):
        self.is_reread = context.reread
        self._source.start(context)

    def read(self):
        batch = self._source.read()
        self.prompts += [event.text for event in batch.events if isinstance(event, Prompted)]
        return batch


@contextmanager
def reading(data_dir, *folders):
    """No archive keeps a file's inode, so it is left out of the mark by which a file is known."""
    fingerprint, sources = lines._fingerprint, [Moved(name, folder) for folder in folders for name in NAMES]
    with (
        mock.patch.object(lines, "_fingerprint", lambda *file: fingerprint(*file)[1:]),
        Pipeline(data_dir, lambda: sources, now=NOW) as pipeline,
    ):
        pipeline.drain()
        yield sources


def make(scratch):
    recorded, kept = scratch / "recorded", scratch / "kept"
    claude_code.write(recorded / "claude-code", claude_code.transcripts_of("2.1.358"))
    shutil.copytree(codex.FIXTURES / "0.177.3", recorded / "codex")
    openclaw.unpack("2026.9.6", recorded / "openclaw")
    opencode.unpack("2.2.5", recorded / "opencode")
    with Homes(kept / "homes") as homes:
        homes.ts = opencode.T0
        homes.turn("open", READ_BEFORE)
        homes.begin("open", "Still running")
        with reading(scratch / "data", recorded, homes.folder):
            (kept / "contents.json").write_text(json.dumps(contents(scratch / "data")))
        shutil.copy(scratch / "data/runfall.db", kept)
        homes.end("open")
    with reading(scratch / "data", homes.folder):
        (kept / "resumed.json").write_text(json.dumps(contents(scratch / "data")))
    (homes.paths["opencode"] / "truth.json").unlink(missing_ok=True)

    target = FOLDER / f"{__version__}.tar.xz"
    files = list(filter(Path.is_file, kept.rglob("*")))
    for file in files:
        assert str(scratch).encode() not in file.read_bytes(), f"{file.name} names this machine's folder"
    pack(files, kept, target)
    return target


def pack(files, root, target):
    with tarfile.open(target, "w:xz") as archive:
        for file in sorted(files):
            entry = tarfile.TarInfo(file.relative_to(root).as_posix())
            entry.size = file.stat().st_size
            with file.open("rb") as data:
                archive.addfile(entry, data)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        print(make(Path(folder)))
