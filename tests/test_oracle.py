import pytest

from tests.oracle import RECORDINGS, differences, frozen, read

FROZEN = frozen()


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_recording_gives_the_rows_that_were_frozen(recording):
    assert sorted(differences(FROZEN[recording], read(recording))) == []


def test_every_frozen_recording_is_still_there_and_has_sessions():
    assert sorted(name for name, sessions in FROZEN.items() if sessions) == sorted(RECORDINGS)


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        ([{"id": "a", "status": "ok", "added": 1}], 0),
        ([{"id": "a", "status": "error"}], 1),
        ([{"id": "a"}], 1),
        ([{"id": "a", "status": "ok"}, {"id": "b"}], 1),
        ([], 1),
    ],
)
def test_only_an_added_field_goes_unnoticed(rows, count):
    assert len(list(differences([{"id": "a", "status": "ok"}], rows))) == count
