import unicodedata

import pytest

from runfall.events import CallBegan, CallEnded, Prompted, Said, SessionSeen
from runfall.store import search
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


def find(pipeline, text, limit=100, after=None):
    with pipeline.store.reader.transaction() as db:
        return search.search(db, text, limit, after)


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


def test_titles_prompts_replies_commands_and_paths_are_searched_newest_first(pipeline):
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
    assert [hit.tool_name or hit.role for hit in hits] == ["title", "read", "bash", "assistant", "user"]
    assert {hit.session_title for hit in hits} == {"The needle"}
    assert hits[0].message_id is None
    assert hits[1].message_id == f"{hits[1].call_id}i"
    assert hits[2].snippet == "…" + "x " * 20 + "needle"


@pytest.mark.parametrize("limit", [1, 7, 100])
def test_pages_keep_the_order_of_time_whichever_session_was_active_last(pipeline, limit):
    count = search.RECENT_SESSIONS + 5
    for nth in range(count):  # the later a session's last activity, the older its hit
        name = f"s{nth}"
        pipeline.tell(begin(name), reply(f"needle {nth}", 100 - nth, name), reply("Bye", 200 + nth, name))
    hits = []
    while page := find(pipeline, "needle", limit, hits[-1].key if hits else None):
        hits += page
    assert [hit.snippet for hit in hits] == [f"needle {nth}" for nth in range(count)]
