"""Stores that release 0.1.0 wrote: one for each recording and scene, beside its export (`contents.json`).

To add one, check out that release and run: `python -m tests.store.format1_stores CHECKOUT`.
"""

import json
import os
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from tests import oracle
from tests.faults.old_stores import FOLDER, pack

ARCHIVE = FOLDER / "format1/stores.tar.xz"


@cache
def _files():
    with tarfile.open(ARCHIVE) as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


def names():
    return sorted({name.partition("/")[0] for name in _files()})


def unpack(name, data_dir):
    """Puts a store in `data_dir`, and returns what the release exported from it."""
    data_dir.mkdir(exist_ok=True)
    (data_dir / "runfall.db").write_bytes(_files()[f"{name}/runfall.db"])
    return json.loads(_files()[f"{name}/contents.json"])


def make(checkout, scratch):
    homes, stores = scratch / "homes", scratch / "stores"
    for recording in oracle.RECORDINGS:
        oracle.unpack(recording, homes / recording.replace("/", "+") / recording.partition("/")[0])
    writer = Path(__file__).with_name("format1_writer.py")
    subprocess.run(
        [sys.executable, writer, homes, stores, str(oracle.NOW)],
        env={"HOME": str(scratch), "PYTHONPATH": os.pathsep.join([str(checkout), str(checkout / "server")])},
        check=True,
    )
    ARCHIVE.parent.mkdir(exist_ok=True)
    pack([*stores.glob("*/runfall.db"), *stores.glob("*/contents.json")], stores, ARCHIVE)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        make(Path(sys.argv[1]).resolve(), Path(folder))
