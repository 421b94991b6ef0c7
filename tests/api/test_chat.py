import sqlite3
from contextlib import closing

import pytest

from runfall.events import Said
from tests.support.served import Actor, Served

T = 1_700_000_000_000


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("data")) as server:
        yield server


@pytest.fixture
def actor(server, request):
    return Actor(server.pipeline, request.node.name, at=T)


def stretch(server, actor, **query):
    found = server.get(f"/api/sessions/{actor.id}/transcript", **query)
    return found | {"texts": [entry["preview"] for entry in found["entries"]]}


def place(entry):
    return f"{entry['index']}.{entry['id']}"


def test_a_transcript_is_read_from_either_end_and_around_a_message_or_a_run(server, actor):
    with actor:
        for text in "abcdefgh":
            (actor.prompt if text in "ae" else actor.say)(text)

    def read(**query):
        found = stretch(server, actor, **query)
        return found["earlier"], "".join(found["texts"]), found["later"]

    entries = stretch(server, actor)["entries"]
    assert read(limit=3) == (True, "fgh", False)
    assert read(limit=3, first=1) == (False, "abc", True)
    assert read(limit=3, before=place(entries[3])) == (False, "abc", True)
    assert read(limit=3, after=place(entries[3])) == (True, "efg", True)
    assert read(limit=4, around=entries[3]["id"]) == (True, "bcde", True)
    assert read(limit=4, around=entries[7]["run_id"]) == (True, "cdef", True)
    assert read(limit=2, around="gone") == (True, "gh", False)


def test_one_answer_has_the_trees_calls_and_runs_but_no_result(server, actor):
    actor.prompt("*Go*")
    actor.step(Said, role="thinking", text="deep\n" * 1000)
    actor.result(actor.call("make"), "secret")
    found = stretch(server, actor)
    prompt, thought, call = found["entries"]
    assert (prompt["tree"], prompt["whole"]) == ([["typed", ["*Go*"], ""]], True)
    assert (thought["tree"], thought["whole"], thought["chars"]) == (None, False, 5000)
    assert [row["id"] for row in found["calls"]] == [call["call_id"]]
    assert [row["id"] for row in found["runs"]] == [call["run_id"]]
    assert "secret" not in str(found)


def test_since_gives_what_changed_in_this_session_and_says_when_there_is_more(server, actor):
    actor.prompt("old")
    rev = stretch(server, actor)["rev"]
    Actor(server.pipeline, "bystander", at=T).prompt("elsewhere")
    actor.say("new")
    actor.say("newer")
    changed = stretch(server, actor, since=rev)
    assert (changed["texts"], changed["later"]) == (["new", "newer"], False)
    assert stretch(server, actor, since=changed["rev"])["texts"] == []
    assert stretch(server, actor, since=rev, limit=1)["later"]


def test_since_names_what_was_removed_but_not_what_has_come_back(server, actor):
    actor.prompt("kept")
    found = stretch(server, actor)
    gone = f"{actor.id}gone"
    with closing(sqlite3.connect(server.pipeline.store.path)) as db, db:
        for rev, id in enumerate([gone, found["entries"][0]["id"], "of another session"], 2**40):
            db.execute("INSERT INTO removals VALUES (?, 'messages', ?, '', '', ?)", (rev, id, 2**50))
    assert stretch(server, actor, since=found["rev"])["removed"] == [gone]


def test_steps_cross_runs_and_failures_wrap_around(server, actor):
    with actor:
        actor.prompt()
        actor.result(actor.call("one"), status="error")
        actor.run("two", "three")

    def step(to, start=None):
        query = {"to": to, "from": start["id"] if start else ""}
        return server.get(f"/api/sessions/{actor.id}/step", **query)["call"]

    first, last = step("next"), step("previous")
    assert (first["summary"], last["summary"]) == ("one", "three")
    assert step("next", first) == step("previous", last)
    assert step("next", last) is step("previous", first) is None
    assert step("failure", last) == first


def test_subagents_are_listed_at_any_depth_with_their_calls(server, actor):
    child, grandchild = (Actor(server.pipeline, name, at=T + 10) for name in ("child", "grandchild"))
    actor.run("make").adopt(child)
    child.run().adopt(grandchild)
    grandchild.run()
    found = server.get(f"/api/sessions/{actor.id}/subagents")
    assert {session["id"] for session in found["sessions"]} == {child.id, grandchild.id}
    assert sorted(call["child_session_id"] for call in found["calls"]) == sorted([child.id, grandchild.id])


def test_a_search_with_no_time_to_spare_still_reaches_every_hit(server, actor):
    for _ in range(10):
        actor.prompt("Repeat")
    whole = server.get_all("/api/search", "hits", q="e")
    assert len(whole) >= 10
    assert server.get_all("/api/search", "hits", q="e", budget_ms=0, limit=7) == whole
    last = server.get("/api/search", q="no such phrase")
    assert last["searched_sessions"] == last["total_sessions"] > 0


def test_search_pages_through_its_hits(server, actor):
    actor.run(*(f"grep 50% page-{nth}.py" for nth in range(5)))
    hits = server.get_all("/api/search", "hits", q=" 50% PAGE-", limit=2)
    assert [hit["snippet"] for hit in hits] == [f"grep 50% page-{nth}.py" for nth in reversed(range(5))]
    assert server.get(f"/api/calls/{hits[0]['call_id']}")["session_id"] == hits[0]["session_id"] == actor.id
    assert server.get("/api/search", q=" ")["hits"] == []


@pytest.mark.parametrize(
    ("path", "query", "status"),
    [
        ("/api/search", {}, 400),
        ("/api/search", {"q": "a\0"}, 400),
        ("/api/search", {"q": "a" * 501}, 400),
        ("/api/sessions/none/transcript", {}, 404),
        ("/api/sessions/none/subagents", {}, 404),
        ("/api/sessions/none/step", {"to": "sideways"}, 400),
        ("/api/calls/none/rendered", {}, 404),
        ("/api/messages/none/rendered", {}, 404),
    ],
)
def test_a_bad_request_is_refused_with_a_reason(server, path, query, status):
    response = server.request(path, **query)
    assert response.status_code == status
    assert response.json()["error"]["message"]
