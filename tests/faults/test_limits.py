"""Records that are huge or deep, in each kind of storage, with the server's memory capped."""

import json
import sys
from contextlib import closing

import pytest

from runfall.store.bodies import zstd
from runfall.tail.records import MAX_RECORD_BYTES
from tests.agents.openclaw.stores import DatabaseWriter
from tests.agents.openclaw.test_database import CLOSING, OPENING
from tests.agents.opencode.stores import T0, TreeWriter
from tests.faults.homes import contents, statuses
from tests.support.gateway import TOKEN, Gateway, call_event
from tests.support.server import Server, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's memory")

MEMORY_CAP = 768 * 2**20  # with the stacks of all threads
TOO_DEEP = '{"a":' * 100_000 + "1" + "}" * 100_000
TOO_MANY = '{"a":[' + "[]," * 600_000 + "0]}"


def too_long():
    return json.dumps({"a": "x" * MAX_RECORD_BYTES})


def bomb():
    """One line that unpacks to more than the cap."""
    piece = zstd.compress(b"x" * 2**24)
    return zstd.compress(b'{"a":"') + piece * (MEMORY_CAP // 2**24 + 1) + zstd.compress(b'"}\n')


def capped(server):
    import resource

    server.before_exec = lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    return server


def calls(server):
    runs = (run for session in contents(server.data_dir).values() for run in session["runs"])
    return [call for run in runs for call in run["tool_calls"]]


def assert_refused(server, count):
    for source in server.get("/api/status")["sources"]:
        assert (source["state"], source["skipped"]) == ("warning", count), source
        assert all("larger than" in problem["cause"] for problem in source["problems"]), source
        wait_for(lambda source=source: source["detail"] in server.output)


def test_a_result_of_25_megabytes_is_read_and_records_past_the_limits_cost_only_themselves(homes):
    homes.turn("big", output="head" + "x" * 25_000_000 + "tail")
    homes.begin("odd")
    for number, record in enumerate((too_long(), TOO_DEEP, TOO_MANY), start=1):
        homes.opencode.part("ses_odd", homes.ts - T0, number, record)
        for writer in homes.writers("odd").values():
            with writer.path.open("a") as file:
                print(record, file=file)
    homes.end("odd")
    with capped(homes.server()) as server:
        assert_refused(server.wait_indexed(), 3)
        found = [(call["status"], call["result"][:4], call["result"][-4:]) for call in calls(server)]
        assert sorted(found) == [("ok", "done", "done")] * 4 + [("ok", "head", "tail")] * 4


def test_packed_files_packed_rows_and_json_files_have_the_same_limits(homes, tmp_path):
    homes.turn("packed")
    rollout = homes.writers("packed")["codex"].path
    header, rest = rollout.read_bytes().split(b"\n", 1)
    packed = zstd.compress(header + b"\n") + bomb() + zstd.compress(f"{TOO_DEEP}\n".encode() + rest)
    (tmp_path / "rollout.jsonl.zst").write_bytes(packed)
    with closing(DatabaseWriter(tmp_path / "rows")) as rows:
        frame = zstd.ZstdCompressor(level=1)
        one_frame = b"".join(frame.compress(b"x" * 2**24) for _ in range(4)) + frame.flush()
        rows.append(*OPENING, one_frame, zstd.compress(TOO_DEEP.encode()), *CLOSING)
    files = TreeWriter(tmp_path / "files")
    files.turn("ses_a", 0, "Go")
    files.part("ses_a", 1, 1, too_long())
    files.part("ses_a", 1, 2, TOO_DEEP)
    named = ["--codex", tmp_path / "rollout.jsonl.zst", "--openclaw", rows.home, "--opencode", files.home]
    with capped(Server(tmp_path, *named)) as server:
        assert_refused(server.wait_indexed(), 2)
        assert [call["status"] for call in calls(server)] == ["ok"] * 3


def test_frames_past_the_limits_are_reported_and_the_gateway_is_still_followed(tmp_path):
    with (
        Gateway("2026.9.6") as gateway,
        capped(Server(tmp_path, "--gateway", gateway.url, "--gateway-token", TOKEN)) as server,
    ):
        gateway.wait_watched()
        gateway.play(until=call_event("toolu_a1", "start"))
        gateway.send_raw(TOO_DEEP)
        gateway.send_raw(TOO_MANY)
        wait_for(lambda: statuses(server)["openclaw"]["skipped"] == 2)
        gateway.send_raw(too_long())
        wait_for(lambda: statuses(server)["openclaw"]["skipped"] == 3)
        gateway.play(until=lambda frame: frame.get("payload", {}).get("state") == "final")
        assert "A frame could not be read" in server.output
        wait_for(
            lambda: ("toolu_a1", "ok") in [(call["native_id"], call["status"]) for call in calls(server)]
        )
