import json
from pathlib import Path

import pytest

from runfall.agents.openclaw import default_homes
from runfall.agents.openclaw.tables import zstd
from runfall.tail import records
from runfall.testing import check_chunking, check_restart, mangled_lines, seeds, truth_faults
from tests.agents.openclaw.entries import (
    SESSION,
    T0,
    answer,
    as_lines,
    asks,
    call,
    header,
    outline,
    prompt,
    result,
    span,
)
from tests.support.gateway_recording import RELEASES, stored_entries, truth_of, unpack
from tests.support.pipeline import Pipeline, calls_of, export_of

RUN = [header(), prompt(0), asks(1000, call("a")), result(2000, "a"), answer(3000)]
ONE_RUN = [("Go", "ok", ["a"])]


def write(home, name, data):
    path = home / "agents/main/sessions" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def by_native_id(sessions):
    return {session["native_id"]: session for session in sessions}


@pytest.mark.parametrize("name", [*RELEASES, "error-only-in-details", "reused-tool-ids"])
def test_what_real_gateways_stored_matches_its_truth(name, tmp_path):
    sessions = export_of("openclaw", unpack(name, tmp_path))
    assert truth_faults(truth_of(name), sessions) == []
    assert {session["state"] for session in sessions} == {"idle"}


@pytest.mark.parametrize("name", RELEASES)
def test_a_restart_changes_nothing(name, tmp_path):
    check_restart("openclaw", unpack(name, tmp_path))


def test_each_profile_is_a_home_too(tmp_path):
    for folder in (".openclaw-work/agents", ".openclaw-dev/agents", ".openclaw-notes"):
        (tmp_path / folder).mkdir(parents=True)
    assert [home.name for home in default_homes({}, tmp_path)] == [
        ".openclaw",
        ".openclaw-dev",
        ".openclaw-work",
    ]


@pytest.mark.parametrize("release", RELEASES)
def test_a_recording_has_nothing_unknown(release, tmp_path):
    with Pipeline.of(tmp_path / "data", "openclaw", unpack(release, tmp_path / "home")) as pipeline:
        assert pipeline.drain().status()[0].unknown == []


@pytest.mark.parametrize("seed", seeds(quick=2))
def test_any_chunking_of_transcripts_gives_the_same_rows(seed, tmp_path):
    check_chunking("openclaw", unpack("2026.7.35", tmp_path), seed)


@pytest.mark.parametrize("forgotten", ["sessions.json", "*.trajectory.jsonl"])
def test_a_reset_copy_gets_its_key_from_the_index_or_its_trajectory(forgotten, tmp_path):
    for path in unpack("2026.7.35", tmp_path).rglob(forgotten):
        path.unlink()
    keys = {session["native_id"]: session["key"] for session in export_of("openclaw", tmp_path)}
    assert keys == {session["id"]: session["key"] for session in truth_of("2026.7.35")["sessions"]}


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        (f"{SESSION}.jsonl.deleted.2026-12-25T04-32-26.893Z", bytes),
        (f"{SESSION}.jsonl.deleted.2026-12-25T04-32-26.893Z.{'a' * 32}.zst", zstd.compress),
        (f"{SESSION}-topic-7.jsonl", bytes),
    ],
)
def test_deleted_and_topic_transcripts_are_read(name, pack, tmp_path):
    write(tmp_path, name, pack(as_lines(RUN)))
    assert outline(by_native_id(export_of("openclaw", tmp_path))[SESSION]) == ONE_RUN


def test_side_copies_and_the_workspace_are_left_alone(tmp_path):
    for name in ["a.checkpoint.7.jsonl", "a.jsonl.bak.2026", "a.jsonl.lock", "a.trajectory.jsonl"]:
        write(tmp_path, name, as_lines(RUN))
    write(tmp_path / "workspace", "a.jsonl", as_lines(RUN))
    assert export_of("openclaw", tmp_path) == []


@pytest.mark.parametrize("levels_up", range(5))
def test_a_single_file_or_any_folder_above_it_is_a_source(levels_up, tmp_path):
    path = write(tmp_path, "saved copy.jsonl", as_lines(RUN))
    (session,) = export_of("openclaw", [path, *path.parents][levels_up])
    assert (session["native_id"], outline(session)) == (SESSION, ONE_RUN)


def test_a_copy_as_windows_saves_it_is_read_under_any_name(tmp_path):
    path = write(tmp_path, "chat.txt", b"\xef\xbb\xbf" + as_lines(RUN).replace(b"\n", b"\r\n\r\n").strip())
    assert outline(export_of("openclaw", path)[0]) == ONE_RUN


def test_trimming_and_then_a_reset_lose_and_repeat_nothing(tmp_path):
    path = write(tmp_path / "home", f"{SESSION}.jsonl", as_lines(RUN))
    later = [prompt(4000, "More"), asks(5000, call("b")), result(6000, "b"), answer(7000)]
    with Pipeline.of(tmp_path / "data", "openclaw", tmp_path / "home") as pipeline:
        pipeline.drain()
        path.write_bytes(as_lines(RUN[-2:] + later[:2]))
        pipeline.drain().restart()
        path.write_bytes(as_lines(RUN[-2:] + later))
        path.rename(f"{path}.reset.2026-12-25T04-32-26.893Z")
        (session,) = pipeline.drain().export()
    assert outline(session) == [*ONE_RUN, ("More", "ok", ["b"])]


def test_a_result_past_the_limits_still_closes_its_call(tmp_path):
    huge = result(2000, "a")
    huge["message"] = {"role": "toolResult", "toolCallId": "a", "content": [0] * (records.MAX_VALUES + 1)}
    (session,) = export_of("openclaw", write(tmp_path, "a.jsonl", as_lines([*RUN[:3], huge])))
    assert [(each["status"], span(each)) for each in calls_of(session)] == [("ok", (1000, 2000))]


def test_the_status_names_the_formats_and_the_index_names_the_session(tmp_path):
    index = {"agent:main:main": {"sessionId": SESSION, "label": "Errands"}, "junk": 7}
    write(tmp_path / "home", "sessions.json", json.dumps(index).encode())
    write(tmp_path / "home", f"{SESSION}.jsonl", as_lines(RUN))
    with Pipeline.of(tmp_path / "data", "openclaw", tmp_path / "home") as pipeline:
        (session,), (status,) = pipeline.drain().export(), pipeline.status()
    assert (session["key"], session["title"], session["cwd"]) == ("agent:main:main", "Errands", "/srv/shop")
    assert (status.state, sorted(status.formats)) == ("ok", ["JSONL transcripts", "session index"])


@pytest.mark.parametrize(("parent_began", "is_parent"), [(0, True), (9000, False)])
def test_the_index_names_a_parent_unless_it_was_reset_since(parent_began, is_parent, tmp_path):
    child = {"sessionId": SESSION, "spawnedBy": "main", "updatedAt": T0 + 3000}
    index = {"main": {"sessionId": "parent", "sessionStartedAt": T0 + parent_began}, "child": child}
    write(tmp_path, "sessions.json", json.dumps(index).encode())
    write(tmp_path, f"{SESSION}.jsonl", as_lines(RUN))
    assert bool(export_of("openclaw", tmp_path)[0]["parent_session_id"]) is is_parent


def test_the_default_home_follows_openclaws_own_rules(tmp_path):
    assert default_homes({}, tmp_path) == [tmp_path / ".openclaw"]
    assert default_homes({"OPENCLAW_STATE_DIR": "/srv/claw"}, tmp_path) == [Path("/srv/claw")]
    (tmp_path / ".clawdbot").mkdir()
    assert default_homes({}, tmp_path) == [tmp_path / ".clawdbot"]
    (tmp_path / ".openclaw").mkdir()
    assert default_homes({}, tmp_path) == [tmp_path / ".openclaw"]


@pytest.mark.parametrize("seed", seeds(quick=9))
def test_a_mangled_transcript_harms_no_other(seed, tmp_path):
    rows = max(stored_entries(RELEASES[seed % 3]).values(), key=len)
    write(tmp_path / "home", "mangled.jsonl", mangled_lines(b"\n".join(rows), seed))
    write(tmp_path / "home", "sound.jsonl", as_lines(RUN))
    with Pipeline.of(tmp_path / "data", "openclaw", tmp_path / "home") as pipeline:
        sessions, (status,) = by_native_id(pipeline.drain().export()), pipeline.status()
    assert outline(sessions.pop(SESSION)) == ONE_RUN
    assert any(calls_of(session) for session in sessions.values())
    assert all(".jsonl:" in problem.where for problem in status.problems)
