import pytest

from runfall.tail.records import MAX_DEPTH, MAX_VALUES, LimitError, check_depth, parse, parse_all

A, B = {"n": 1}, {"n": 2}


@pytest.mark.parametrize(
    ("line", "records"),
    [
        (b'{"n":1}\r\n', [A]),
        (b'\xef\xbb\xbf{"n":1}\n', [A]),
        (b" \r\n", []),
        (b'{"n":1}{"n":2}\n', [A, B]),
        (b'\0\0{"n":1}\0\0\0{"n":2}\0\n', [A, B]),
        (b'{"s":"}{"}{"n":2}\n', [{"s": "}{"}, B]),
        (rb'{"s":"cut \ud83d","whole":"\ud83d\ude00"}', [{"s": "cut \ufffd", "whole": "😀"}]),
        (b'{"s":"caf\xe9"}', [{"s": "caf\ufffd"}]),
        (b'{"s":"a\tb"}', [{"s": "a\tb"}]),
        (
            b'{"a":NaN,"b":[-Infinity,1e999],"c":' + b"9" * 5000 + b"}",
            [{"a": None, "b": [None] * 2, "c": None}],
        ),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_line_is_mended_with_nothing_lost(line, records):
    assert parse_all(line) == (records, False)


@pytest.mark.parametrize(
    ("line", "records"),
    [
        (b'{"s":"torn{"n":1}\n', [A]),
        (b'{"s":{"n":1}{"n":2}\n', [A, B]),
        (b'{"inner":{"n":9},"s":"torn{"n":1}\n', [A]),
        (b'{"list":[{"n":8},{"n":9}],"to\0\0{"n":1}\n', [A]),
        (b'{"n":1}{"s":"torn\n', [A]),
        (b"plain words\n", []),
        (b"[1, 2]\n", []),
    ],
)
def test_whole_records_are_saved_from_a_torn_line(line, records):
    assert parse_all(line) == (records, True)


@pytest.mark.parametrize("junk", [b'{"a', b'\0{"a'])
def test_the_search_for_whole_records_gives_up(junk):
    assert parse_all(junk * 100_000 + b'{"n":1}') == ([], True)


@pytest.mark.parametrize(
    "line", [b'{"a":' + b"[" * 200_000, b'{"a":[' + b"[]," * MAX_VALUES + b"0]}"], ids=len
)
def test_a_line_that_would_exhaust_the_stack_or_the_memory_is_refused(line):
    with pytest.raises(LimitError):
        parse_all(line)


def test_commas_in_text_are_no_values():
    assert parse(b'{"csv":"' + b'1,\\"' * (MAX_VALUES + 1) + b'"}') == {"csv": '1,"' * (MAX_VALUES + 1)}


def test_depth_is_limited():
    nested = parse(b'{"a":' * MAX_DEPTH + b"0" + b"}" * MAX_DEPTH)
    check_depth(nested)
    with pytest.raises(LimitError):
        check_depth([nested])
