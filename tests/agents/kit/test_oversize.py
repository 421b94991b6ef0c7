import json

import pytest

from runfall.agents.kit import ResultFields

FIELDS = ResultFields(kind=("type", "result"), call_id="call", time="at", failed="failed")
TS = 1_800_000_000_000
BODY = {"body": "é" * 1000}


def recover(record, separators=None):
    line = json.dumps(record, separators=separators, ensure_ascii=False).encode()
    return FIELDS.recover(line[:200], line[-200:])


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
@pytest.mark.parametrize("stamp", [TS, "2027-01-15T08:00:00.000Z"])
def test_the_fields_are_found_before_or_after_the_body(separators, stamp):
    fields = {"call": "c|1", "at": stamp, "failed": True}
    assert recover({"type": "result", **fields, **BODY}, separators) == ("c|1", TS, True)
    assert recover({"type": "result", **BODY, **fields}, separators) == ("c|1", TS, True)


def test_a_result_needs_no_time_and_no_flag():
    assert recover({"type": "result", "call": "c", **BODY}) == ("c", None, False)


@pytest.mark.parametrize("record", [{"type": "call", "call": "c"}, {"type": "result"}])
def test_another_record_or_one_without_an_id_gives_nothing(record):
    assert recover(record | BODY) is None


def test_fields_that_are_quoted_in_a_text_do_not_count():
    assert recover({"text": json.dumps({"type": "result", "call": "c"}), **BODY}) is None
