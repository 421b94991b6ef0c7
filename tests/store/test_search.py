import unicodedata

import pytest

from runfall.events import CallBegan, CallEnded, Prompted, Said, SessionSeen
from runfall.store.search import Scan
from tests.support import search
from tests.support.pipeline import Pipeline

T = 1_700_000_000_000
TEXTS = [
    "open foo-bar.py now",
    "open fooXbar_py now",
    'say "it\'s" twice',
    "at 100% of a[0]*b? ^c\\d",
    "Привет, ΟΔΥΣΣΕΎΣ und Ärger in İzmir",
    "🙂 修复结账 done",
    unicodedata.normalize("NFD", "un café"),
]


@pytest.fixture
def pipeline(tmp_path):
    with Pipeline(tmp_path, now=T + 10_000) as pipeline:
        yield pipeline


def find(pipeline, text, **scope):
    with pipeline.store.reader.transaction() as db:
        return search.find(db, text, **scope)


def reply(text, ts, session="s"):
    return Said(session=session, key=f"r{ts}", ts=T + ts, role="assistant", text=text)


def begin(session="s", ts=0):
    return Prompted(session=session, key=f"p{session}", ts=T + ts, text="Go")


def test_text_is_found_as_typed_in_any_case_and_script(pipeline):
    pipeline.tell(begin(), *(reply(text, nth + 1) for nth, text in enumerate(TEXTS)))
    matched = {
        "FOO-bar.py": "foo-bar.py",
        '"it\'s"': '"it\'s"',
        "%": "%",
        "_": "_",
        "[0]*B?": "[0]*b?",
        "*": "*",
        "]": "]",
        "^c\\d": "^c\\d",
        "пРИВЕТ": "Привет",
        "οδυσσεύς": "ΟΔΥΣΣΕΎΣ",
        "ärger": "Ärger",
        "izmir": "İzmir",
        "结账": "结账",
        "CAFÉ": unicodedata.normalize("NFD", "café"),
    }
    for typed, expected in matched.items():
        assert [hit.snippet[slice(*hit.match)] for hit in find(pipeline, typed)] == [expected], typed
    for typed in ("foo%py", "foo*py", "fo?-", "' OR 1=1 --"):
        assert find(pipeline, typed) == []


def test_titles_prompts_replies_inputs_and_results_are_searched_newest_first(pipeline):
    pipeline.tell(
        SessionSeen(session="s", title="The needle"),
        Prompted(session="s", key="p", ts=T, text="Find the needle"),
        Said(session="s", key="t", ts=T + 1, role="thinking", text="needle"),
        reply("A needle", 2),
        CallBegan(session="s", key="a", ts=T + 3, name="bash", input={"command": "x " * 400 + "needle"}),
        CallBegan(session="s", key="b", ts=T + 4, name="read", input={"path": "src/needle.py"}),
        CallEnded(session="s", key="b", ts=T + 5, status="ok", result="needle"),
    )
    hits = find(pipeline, "needle")
    assert [hit.kind for hit in hits] == ["result", "title", "input", "input", "reply", "prompt"]
    assert [hit.role for hit in hits] == ["tool_call", "title", "tool_call", "tool_call", "assistant", "user"]
    assert {hit.session_title for hit in hits} == {"The needle"}
    assert (hits[1].message_id, hits[1].first_prompt_id) == (None, hits[-1].message_id)
    assert hits[2].message_id == f"{hits[2].call_id}i"
    assert hits[3].snippet == "…" + "x " * 20 + "needle"


def test_every_value_of_an_input_and_the_name_of_its_tool_are_searched(pipeline):
    arguments = {"edits": [{"new": 'print("a\\b")\nreturn total'}], "port": 48213}
    pipeline.tell(
        begin(), CallBegan(session="s", key="a", ts=T + 1, name="mcp__shop__patch", input=arguments)
    )
    for text in ('("a\\b") return', "48213", "shop__patch"):
        assert [hit.snippet[slice(*hit.match)] for hit in find(pipeline, text)] == [text]
    assert find(pipeline, "nreturn") == find(pipeline, "edits") == []


def test_a_result_is_found_through_its_colours_with_its_line(pipeline):
    result = "ok\n" * 500 + "\x1b[31mFAIL\x1b[0mED:\x1b[1m   no such\r\n  file"
    pipeline.tell(
        begin(),
        CallBegan(session="s", key="a", ts=T + 1, name="bash", input={"command": "make"}),
        CallEnded(session="s", key="a", ts=T + 2, status="error", result=result),
    )
    (hit,) = find(pipeline, "failed: no such file")
    assert (hit.line, hit.snippet[slice(*hit.match)]) == (501, "FAILED: no such file")


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("row 17 has `main.py`, twice", "row 17 has main.py, twice"),
        ("row 17 has `main.py`, twice", "has `main.py`,"),
        ("**Root cause:** the _cache_\nis *cold*.", "root cause: the cache is cold"),
        ("> one\n> two", "one two"),
        ("see [the guide](https://example.com/a) first", "see the guide first"),
        ("rm *.o __init__.py", "rm *.o __init__"),
    ],
)
def test_a_phrase_matches_across_markdown(pipeline, text, typed):
    pipeline.tell(begin(), reply(text, 1))
    assert len(find(pipeline, typed)) == 1


def test_a_search_is_narrowed_to_a_session_or_a_project(pipeline):
    for name, cwd in {"a": "/src/shop", "b": "C:\\shop", "c": "/src/workshop"}.items():
        pipeline.tell(SessionSeen(session=name, cwd=cwd), begin(name), reply(f"needle {name}", 1, name))
    hits = find(pipeline, "needle", project="shop")
    assert {hit.snippet for hit in hits} == {"needle a", "needle b"}
    assert find(pipeline, "needle", session=hits[0].session_id) == hits[:1]


@pytest.mark.parametrize("limit", [1, 7, 100])
def test_pages_keep_the_order_of_time_whichever_session_was_active_last(pipeline, limit):
    count = 35
    for nth in range(count):  # the later a session's last activity, the older its hit
        name = f"s{nth}"
        pipeline.tell(begin(name), reply(f"needle {nth}", 100 - nth, name), reply("Bye", 200 + nth, name))
    snippets, after, done = [], None, False
    while not done:
        with pipeline.store.reader.transaction() as db:
            scan = Scan(db, "needle", after)
            scan.step(db, limit)
        snippets += [hit.snippet for _, hit in scan.found]
        after, done = scan.position, scan.done
    assert snippets == [f"needle {nth}" for nth in range(count)]
