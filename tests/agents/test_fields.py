import pytest

from runfall.agents.fields import as_count, as_dollars, as_integer, attachment_line, epoch_ms, json_object

NOON = 1_798_200_000_000


@pytest.mark.parametrize(
    "stamp",
    [NOON, NOON + 0.4, str(NOON), "2026-12-25T12:00:00Z", "2026-12-25 12:00", "2026-12-25T13:00:00+01:00"],
)
def test_a_time_is_milliseconds_or_iso_text(stamp):
    assert epoch_ms(stamp) == NOON


@pytest.mark.parametrize(
    "stamp", [NOON // 1000, NOON * 1000, 0, True, "noon", "²", "0001-01-01", [NOON], None]
)
def test_what_cannot_be_such_a_time_is_none(stamp):
    assert epoch_ms(stamp) is None


@pytest.mark.parametrize(
    ("value", "integer", "count"),
    [
        (16, 16, 16),
        (16.0, 16, 16),
        ("16", 16, 16),
        (-1, -1, 0),
        (True, None, 0),
        (1e300, None, 0),
        ("", None, 0),
    ],
)
def test_a_number_is_read_however_it_was_saved(value, integer, count):
    assert (as_integer(value), as_count(value)) == (integer, count)


def test_a_cost_is_a_number_of_a_sane_size():
    assert [as_dollars(value) for value in (0, 1.5, -1, False, 1e12)] == [0, 1.5, None, None, None]


def test_a_cost_is_read_however_it_was_saved():
    assert [as_dollars(value) for value in ("0.003", "3e-3", "1e999", "nan")] == [0.003, 0.003, None, None]


def test_text_that_spells_no_object_gives_an_empty_one():
    assert [json_object(text) for text in (' {"a": 1}\n', "[1]", '{"a": }', "")] == [{"a": 1}, {}, {}, {}]


def test_an_attachment_is_named_with_its_size():
    assert attachment_line("image", "image/png", "AAAAAA==") == "[image: image/png, 4 bytes]"
    assert attachment_line("image", None, 7) == "[image: unknown type, 7 bytes]"
