"""Says what a process tree that is not using the processor waits for."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

import psutil

from runfall.model import Activity
from runfall.probe import table
from runfall.probe.system import system

_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?)([smhd]?)")
_UNIT_MS = {"": 1_000, "s": 1_000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_PORTS_SHOWN = 3


class State(NamedTuple):
    activity: Activity
    detail: str | None = None
    sleep_until: int | None = None


def waiting_state(processes: Collection[psutil.Process], stdin: str | None) -> State:
    """The most telling wait of any of them: a shell only waits for its children, and `tail` for its pipe."""
    if (holder := system.awaited_lock(processes)) is not None:
        return State("lock", _held_by(holder))
    ports, peers = _sockets(processes)
    if ports:
        return State("listening", "port " + ", ".join(map(str, ports[:_PORTS_SHOWN])))
    if any(system.reads_input(process, stdin) for process in processes):
        return State("input")
    if peers:
        return State("network", peers[0])
    return State("sleeping", sleep_until=max(_ends_of_sleeps(processes), default=None))


def _held_by(pid: int) -> str | None:
    for holder in table.living([pid] if pid else []):
        with suppress(psutil.Error):
            return f"held by {holder.name()} ({pid})"
    return None


def _sockets(processes: Collection[psutil.Process]) -> tuple[list[int], list[str]]:
    """The ports that they listen on, and the addresses that they are connected or connecting to."""
    ports, peers = set(), set()
    for process in filter(system.may_have_sockets, processes):
        with suppress(psutil.Error, OSError):
            for each in process.net_connections("tcp"):
                if each.status == psutil.CONN_LISTEN and each.laddr:
                    ports.add(each.laddr.port)
                elif each.status in (psutil.CONN_ESTABLISHED, psutil.CONN_SYN_SENT) and each.raddr:
                    host = f"[{each.raddr.ip}]" if ":" in each.raddr.ip else each.raddr.ip
                    peers.add(f"{host}:{each.raddr.port}")
    return sorted(ports), sorted(peers)


def _ends_of_sleeps(processes: Collection[psutil.Process]) -> Iterator[int]:
    for process in processes:
        match table.arguments(process):
            case [program, length] if PurePath(program).name == "sleep":
                if duration := _DURATION.fullmatch(length):
                    yield table.started_ts(process) + round(float(duration[1]) * _UNIT_MS[duration[2]])
