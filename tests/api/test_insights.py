from urllib.parse import parse_qsl

import pytest

from tests.support.served import Actor


def test_a_row_leads_to_its_calls_and_their_sessions(served):
    Actor(served.pipeline, "one", at=1000).run("npm test", "ls")
    commands = served.get("/api/insights")["commands"]
    assert {row["command"] for row in commands} == {"npm test", "ls"}
    found = served.get("/api/insights/calls", command="npm test")
    assert [(call["summary"], call["ran_ms"]) for call in found["calls"]] == [("npm test", 1)]
    assert [session["native_id"] for session in found["sessions"]] == ["one"]


@pytest.mark.parametrize(
    "query", ["tz=Mars/Base", "tz=../../etc/passwd", "tz=Europe", "tz=a%00b", "since=soon", "since=9&until=1"]
)
def test_a_bad_query_is_named(served, query):
    answer = served.request("/api/insights", **dict(parse_qsl(query)))
    assert answer.status_code == 400
    assert f"?{query.partition('=')[0]}=" in answer.json()["error"]["message"]
