"""The command that an agent runs in a scene: `python3 work.py KIND NAME`. It works until it gets SIGTERM."""

import fcntl
import itertools
import os
import signal
import socket
import sys
import time
from pathlib import Path


def printing():
    for number in itertools.count(1):
        print(f"test {number} passed", flush=True)
        time.sleep(0.5)


def busy():
    while True:
        pass


def lock():
    with Path("work.lock").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)


def stdin():
    print("Go on? [y/N]", flush=True)
    sys.stdin.readline()


def server():
    socket.create_server(("127.0.0.1", 0)).accept()


if __name__ == "__main__":
    kind, name = sys.argv[1:]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    Path(f"{name}.pid").write_text(str(os.getpid()))
    {each.__name__: each for each in (printing, busy, lock, stdin, server)}[kind]()
