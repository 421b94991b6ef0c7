import json

import pytest
from click.testing import CliRunner

from runfall.cli import main
from tests.support.served import Actor


@pytest.fixture
def run(served, tmp_path, monkeypatch):
    (tmp_path / "shop").mkdir()
    (tmp_path / "link").symlink_to("shop")
    monkeypatch.chdir(tmp_path)
    Actor(served.pipeline, "old-one", at=1000, cwd=str(tmp_path / "shop")).run()
    Actor(served.pipeline, "old-two", at=2000, cwd=str(tmp_path / "shop")).run()
    Actor(served.pipeline, "old-two/child", at=3000, cwd=str(tmp_path / "shop"), parent="old-two").run()
    return lambda *arguments: CliRunner().invoke(main, [*arguments, "--data-dir", str(served.data_dir)])


def test_a_session_goes_by_either_id_a_start_of_either_or_its_folder(served, run):
    own_id = Actor(served.pipeline, "old-two").id
    for name in (own_id, own_id[:6], "old-two", "old-t", "shop", "shop/../shop/", "link"):
        sessions = json.loads(run("export", "--session", name).stdout)["sessions"]
        assert [each["native_id"] for each in sessions] == ["old-two", "old-two/child"], name


@pytest.mark.parametrize(("name", "cause"), [("old", "Several"), ("", "No session"), ("%", "No session")])
def test_a_name_that_does_not_mean_one_session_is_refused(run, name, cause):
    for result in (run("export", "--session", name), run("forget", name)):
        assert (result.exit_code, cause in result.output) == (1, True)


def test_a_session_can_be_named_from_a_folder_that_was_removed(served, run, ask, tmp_path, monkeypatch):
    (tmp_path / "worktree").mkdir()
    monkeypatch.chdir(tmp_path / "worktree")
    (tmp_path / "worktree").rmdir()
    assert ask("wait", "old-o", "--timeout", "1ms").output == "Finished\n"
    for name in ("old-o", str(tmp_path / "shop")):
        assert json.loads(run("export", "--session", name).stdout)["sessions"]
    assert served.get("/api/resolve?name=old-o")["sessions"][0]["native_id"] == "old-one"


def test_a_name_or_a_folder_that_is_not_utf_8_causes_no_crash(run, tmp_path, monkeypatch):
    (tmp_path / "caf\udce9").mkdir()
    monkeypatch.chdir(tmp_path / "caf\udce9")
    assert json.loads(run("export", "--session", "old-o").stdout)["sessions"]
    for result in (run("export", "--session", "\udce9"), run("forget", "\udce9")):
        assert "No session" in result.output
