import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_checkout_with_the_defaults_of_git_for_windows_changes_no_line_ending(tmp_path):
    files = {"docker/as-owner": b"#!/bin/sh\n", "tests/fixtures/saved-on-windows.jsonl": b"{}\r\n"}
    shutil.copy(ROOT / ".gitattributes", tmp_path)
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(content)
    for command in ("init", "add .", "checkout-index --all --prefix=copy/"):
        subprocess.run(["git", "-c", "core.autocrlf=true", *command.split()], cwd=tmp_path, check=True)
    assert {name: (tmp_path / "copy" / name).read_bytes() for name in files} == files
