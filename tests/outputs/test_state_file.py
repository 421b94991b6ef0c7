import pytest

from runfall.outputs import notify, otlp
from runfall.outputs.state_file import StateFile
from runfall.relay import publisher

# As release 0.1.0 wrote them: the destination, the file's name and its text. Then what that must mean.
RELEASED = [
    ("json://127.0.0.1/hook", "092a3c6d85cb450f.json", '{"alert_ids":["a1"]}', notify.SentAlerts(["a1"])),
    (
        "http://127.0.0.1:4318",
        "6b1c20c4d5a5473c.json",
        '{"store_id":"s1","rev":7,"runs":{"r1":[1000,3]}}',
        otlp.Progress(store_id="s1", rev=7, runs={"r1": (1000, 3)}),
    ),
    (
        "nats",
        "c3aef00295572ac7.json",
        '{"store_id":"s1","origin":"o1","stream":"made","rev":7,"seq":2}',
        publisher.Progress(store_id="s1", rev=7, origin="o1", stream="made", seq=2),
    ),
]


@pytest.mark.parametrize(("destination", "name", "text", "state"), RELEASED)
def test_a_file_of_the_first_release_is_read(tmp_path, destination, name, text, state):
    (tmp_path / "sent").mkdir()
    (tmp_path / "sent" / name).write_text(text)
    assert StateFile(tmp_path, destination, type(state)).state == state


def test_a_damaged_file_is_reported_without_its_destination(tmp_path, caplog):
    StateFile(tmp_path, "json://s3cret", notify.SentAlerts).save(notify.SentAlerts(["a1"]))
    (path,) = (tmp_path / "sent").iterdir()
    path.write_bytes(b'{"alert_ids":["\xff')
    assert StateFile(tmp_path, "json://s3cret", notify.SentAlerts).state == notify.SentAlerts()
    assert (str(path) in caplog.text, "s3cret" in caplog.text) == (True, False)


def test_a_state_that_cannot_be_written_is_still_kept_in_memory(tmp_path):
    file = StateFile(tmp_path, "somewhere", notify.SentAlerts)
    (tmp_path / "sent").touch()
    with pytest.raises(FileExistsError):
        file.save(notify.SentAlerts(["a1"]))
    assert file.state.alert_ids == ["a1"]
