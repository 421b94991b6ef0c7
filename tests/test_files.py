import pytest

from runfall.files import open_shared, write_private


def test_a_file_that_is_being_read_can_be_renamed_and_deleted(tmp_path):
    path = tmp_path / "日本語.jsonl"
    path.write_bytes(b"one\r\n\x1atwo")
    with open_shared(path) as file:
        path.rename(tmp_path / "moved").unlink()
        assert file.read() == b"one\r\n\x1atwo"


def test_a_missing_file_raises_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        open_shared(tmp_path / "missing")
    assert caught.value.filename == str(tmp_path / "missing")


def test_a_private_file_replaces_one_that_others_could_read(tmp_path):
    path = tmp_path / "token"
    path.touch(0o644)
    write_private(path, b"s3cret")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"s3cret", 0o600)
    assert list(tmp_path.iterdir()) == [path]
