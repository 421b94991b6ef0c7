import json
import re

import pytest

from runfall import __version__
from runfall.agents import AGENTS
from runfall.clock import wall_clock
from runfall.events import Presence, Prompted, Spent
from tests.support.served import Actor, Served

LONG = "é" * 3000


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """`main` has three runs and a subagent `child`, which has `grandchild`; `asking` waits for the person."""
    with Served(tmp_path_factory.mktemp("data")) as server:
        start = wall_clock() - 60_000
        main = Actor(server.pipeline, "main", at=start).run("first")
        main.prompt("just talk")
        main.say(LONG)
        main.finish()
        main.prompt()
        main.result(main.call("slow"), LONG, after=500)
        main.result(main.call("broken"), status="error", after=20)
        main.step(Spent, input_tokens=10, output_tokens=1)
        child, grandchild = (
            Actor(server.pipeline, "child", at=start + 1000),
            Actor(server.pipeline, "grandchild", at=start + 2000),
        )
        main.adopt(child)
        child.prompt()
        child.adopt(grandchild)
        grandchild.run().step(Spent, input_tokens=5, output_tokens=2, cost_usd=0.25)
        asking = Actor(server.pipeline, "asking", at=start + 3000, agent="other-agent")
        asking.prompt()
        asking.call()
        asking.tell(Presence(session="asking", ts=asking.ts + 1, state="waiting"))
        server.main = f"/api/sessions/{main.id}"
        server.main_id = main.id
        yield server


def names(server, **parameters):
    return [session["native_id"] for session in server.get_all("/api/sessions", "sessions", **parameters)]


def test_sessions_come_newest_first_in_pages_of_any_size(server):
    sessions = server.get("/api/sessions")["sessions"]
    assert len(sessions) == 4
    assert sessions == sorted(sessions, key=lambda session: (session["last_ts"], session["id"]), reverse=True)
    assert server.get_all("/api/sessions", "sessions", limit=1) == sessions
    assert server.get("/api/sessions", limit=4)["next"] is None


def test_sessions_can_be_filtered(server):
    assert names(server, native_id="child") == ["child"]
    assert names(server, parent=server.main_id) == ["child"]
    assert sorted(names(server, under=server.main_id)) == ["child", "grandchild"]
    assert names(server, state="waiting") == names(server, agent="other-agent") == ["asking"]
    assert names(server, state="waiting", native_id="child") == []


def test_runs_come_newest_first_with_their_calls_in_order(server):
    runs = server.get_all(f"{server.main}/runs", "runs", limit=2)
    summaries = [(run["idx"], [call["summary"] for call in run["tool_calls"]][:2]) for run in runs]
    assert summaries == [(3, ["slow", "broken"]), (2, []), (1, ["first"])]
    assert server.get(f"/api/runs/{runs[0]['id']}") == runs[0]
    assert [run["idx"] for run in server.get(f"{server.main}/runs?has_calls")["runs"]] == [3, 1]
    assert server.get(f"{server.main}/runs", calls="false")["runs"][0] == runs[0] | {"tool_calls": []}


def test_a_call_in_full_has_its_input_and_result(server):
    listed = server.get(f"{server.main}/runs")["runs"][0]["tool_calls"][0]
    assert server.get(f"/api/calls/{listed['id']}") == listed | {
        "input": {"command": "slow"},
        "result": LONG,
        "output": None,
    }


def test_long_messages_are_cut_in_lists_and_whole_by_id(server):
    cut = [message for message in server.get(f"{server.main}/messages")["messages"] if message["truncated"]]
    assert [(message["role"], message["text"]) for message in cut] == [
        ("assistant", LONG[:2000]),
        ("tool_result", LONG[:2000]),
    ]
    for message in cut:
        assert server.get(f"/api/messages/{message['id']}") == message | {"text": LONG, "truncated": False}


def test_messages_page_both_ways(server):
    path = f"{server.main}/messages"
    whole = server.get(path)
    messages = whole["messages"]
    assert [message["role"] for message in messages[:4]] == ["user", "tool_call", "tool_result", "user"]
    assert {call["id"] for call in whole["calls"]} == {message["call_id"] for message in messages} - {None}
    assert server.get_all(path, "messages", limit=3) == messages
    assert server.get_all(path, "messages", limit=3, order="desc") == messages[::-1]


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_from_around_any_message_both_ends_can_be_reached(server, order):
    path, back = f"{server.main}/messages", "desc" if order == "asc" else "asc"
    messages = server.get(path, order=order)["messages"]
    for position, message in enumerate(messages):
        page = server.get(path, around=message["id"], limit=3, order=order)
        assert page["messages"].index(message) == min(position, 1)
        before = server.get(path, after=page["prev"], order=back)["messages"] if page["prev"] else []
        after = server.get(path, after=page["next"], order=order)["messages"] if page["next"] else []
        assert [*reversed(before), *page["messages"], *after] == messages


def test_paging_skips_no_run_when_earlier_history_turns_up(served):
    session = Actor(served.pipeline, "session").run("b").run("c").run("d")
    path = f"/api/sessions/{session.id}/runs"
    first = served.get(path, limit=1)
    earlier = Actor(served.pipeline, "session", at=session.ts - 60_000)
    earlier.step(Prompted, key="earlier", text="a")
    assert [run["idx"] for run in served.get(path, after=first["next"])["runs"]] == [3, 2, 1]


def test_totals_say_where_time_and_tokens_went(server):
    totals = server.get(f"{server.main}/totals")
    assert [call["summary"] for call in totals["slowest"]] == ["slow", "broken", "first"]
    bash = {"name": "bash", "family": "shell", "calls": 3, "failures": 1, "total_ms": 521, "max_ms": 500}
    assert totals["tools"][0] == bash
    assert totals["time"]["tools_ms"]["shell"] == 521
    assert (totals["run_count"], totals["call_count"], totals["failure_count"]) == (3, 4, 1)
    own, whole = totals["usage"], totals["usage_with_subagents"]
    assert (own["input_tokens"], own["cost_usd"]) == (10, None)
    assert (whole["input_tokens"], whole["output_tokens"], whole["cost_usd"]) == (15, 3, 0.25)
    assert totals["subagent_count"] == 2


def test_alerts_in_force_are_listed_and_in_the_snapshot(server):
    alerts = server.get("/api/alerts")["alerts"]
    assert [alert["kind"] for alert in alerts] == ["waiting"]
    with server.subscribe() as subscriber:
        assert subscriber.receive()["alerts"] == alerts


def test_the_export_is_a_download_of_the_session_and_its_subagents(server):
    response = server.request(f"{server.main}/export")
    assert response.headers["content-disposition"] == f'attachment; filename="runfall-{server.main_id}.json"'
    assert response.json()["sessions"] == server.pipeline.export(revs=True)[:3]


def test_the_status_names_the_sources_and_the_agents(server):
    status = server.get("/api/status")
    assert (status["version"], status["indexing"]) == (__version__, False)
    assert [(source["name"], source["state"]) for source in status["sources"]] == [("told", "ok")]
    assert [(each["name"], each["label"]) for each in status["agents"]] == [(a.name, a.label) for a in AGENTS]


@pytest.mark.parametrize(
    ("path", "status", "named"),
    [
        *((f"/api/{kind}/nope", 404, "nope") for kind in ("sessions", "runs", "calls", "messages")),
        *((f"/api/sessions/nope/{part}", 404, "nope") for part in ("runs", "messages", "totals", "export")),
        ("/api/servers/nope/sessions/key/messages", 404, "--gateway"),
        ("/api/nope", 404, "openapi.json"),
        ("/ws", 426, "Upgrade"),
        *((f"/api/sessions?limit={limit}", 400, "limit") for limit in (0, 1001, "many")),
        *((f"/api/sessions?after={after}", 400, "after") for after in ("junk", "9" * 19 + ".x")),
        ("/api/sessions?state=asleep", 400, "state"),
        ("MAIN/messages?order=up", 400, "order"),
        ("MAIN/messages?around=nope", 404, "nope"),
        ("MAIN/messages?around=a&after=1.a", 400, "not both"),
        ("MAIN/export?format=xml", 400, "json"),
    ],
)
def test_an_error_has_one_shape_and_names_the_cause(server, path, status, named):
    response = server.request(path.replace("MAIN", server.main))
    assert (response.status_code, set(response.json()["error"])) == (status, {"code", "message"})
    assert named in response.json()["error"]["message"]


@pytest.mark.parametrize("path", ["/", "/api/sessions"])
def test_nothing_can_be_changed(server, path):
    response = server.request(path, method="DELETE")
    assert (response.status_code, response.json()["error"]["code"]) == (405, "method_not_allowed")


def test_the_openapi_document_matches_what_is_served(server):
    document = server.get("/api/openapi.json")
    schemas = document["components"]["schemas"]
    assert set(re.findall(r"#/components/schemas/([\w.]+)", json.dumps(document))) <= set(schemas)
    for path in (
        "/api/status",
        "/api/sessions",
        *(f"/api/sessions/{{id}}{part}" for part in ("", "/runs", "/totals")),
    ):
        schema = document["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        answer = server.get(path.format(id=server.main_id))
        assert set(answer) == set(schemas[schema["$ref"].rpartition("/")[2]]["properties"])
    assert {"session", "since"} < {each["name"] for each in document["paths"]["/ws"]["get"]["parameters"]}


def test_the_schema_matches_a_frame(server):
    schema = server.get("/api/schema.json")
    with server.subscribe(status=1) as subscriber:
        frame = subscriber.receive()
    fields = schema["$defs"][schema["$ref"].rpartition("/")[2]]["properties"]
    assert set(frame) == set(fields) - {"message_refs"}
    assert set(frame["calls"][0]) == set(schema["$defs"]["Call"]["properties"])
