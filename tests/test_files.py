import pytest

from runfall.files import open_shared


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
