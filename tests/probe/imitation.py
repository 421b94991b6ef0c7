"""A program that does with files and processes what an agent does. It obeys lines of JSON on its input."""

import fcntl
import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

STREAMS = {"null": subprocess.DEVNULL, "pipe": subprocess.PIPE}

kept = {}


def lock(path):
    kept[path] = Path(path).open("w")  # noqa: SIM115
    fcntl.flock(kept[path], fcntl.LOCK_EX)


def open_database(path):
    kept[path] = sqlite3.connect(path)
    kept[path].executescript("PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS session (id)")


def keep_open(path):
    kept[path] = Path(path).open("a")  # noqa: SIM115


def share_group():
    kept["shares group"] = True


def close(path):
    kept.pop(path).close()


def run(script, variables, output=None, stdin="null"):
    with Path(output or os.devnull).open("a") as stdout:
        child = subprocess.Popen(
            ["bash", "-c", script],
            env=os.environ | variables,
            stdin=os.openpty()[1] if stdin == "terminal" else STREAMS[stdin],
            stdout=stdout,
            stderr=stdout,
            start_new_session="shares group" not in kept,
        )
    kept[child.pid] = child
    return child.pid


for line in sys.stdin:
    name, arguments = json.loads(line)
    print(json.dumps(globals()[name](*arguments)), flush=True)
