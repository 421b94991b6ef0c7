"""Transcripts as people copy and save them."""

import json

import pytest

from tests.faults.homes import Homes, assert_catches_up, statuses

BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize("source", ["one file", "a subfolder"])
def test_a_copy_saved_on_windows_reads_the_same(tmp_path, source):
    with Homes(tmp_path, opencode_files=True) as homes:
        homes.turn("work")
        homes.turn("work", "Again")
    if source == "one file":  # a transcript comes without the index that names its key
        next(homes.paths["openclaw"].rglob("sessions.json")).unlink()
    expected = homes.clean_contents()
    for name, writer in homes.writers("work").items():
        saved = BOM + b"\r\n\r\n".join(writer.path.read_bytes().splitlines())
        if source == "one file":
            homes.paths[name] = tmp_path / f"from {name} (1).txt"
            homes.paths[name].write_bytes(saved)
        else:
            writer.path.write_bytes(saved)
            homes.paths[name] /= writer.path.relative_to(homes.paths[name]).parts[0]
    storage = homes.paths["opencode"] / "storage"
    for file in storage.rglob("*.json"):
        file.write_bytes(
            BOM + json.dumps(json.loads(file.read_text()), indent=2).replace("\n", "\r\n").encode()
        )
    homes.paths["opencode"] = storage / ("session/p/ses_work.json" if source == "one file" else "session")

    with homes.server() as server:
        assert {(each["state"], each["skipped"]) for each in statuses(server.wait_indexed()).values()} == {
            ("ok", 0)
        }
        assert_catches_up(server, expected)
