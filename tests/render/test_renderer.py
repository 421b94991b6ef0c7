import json
import subprocess
import sys
import time

import msgspec
import pytest

from runfall.render.process import GAVE_UP, Worker
from runfall.render.renderer import MAX_CHARS, Renderer
from runfall.render.tree import Body

HELLO = Body("markdown", "*hello*")
HELLO_TREE = [["p", [["em", ["hello"], ""]], ""]]


@pytest.fixture(scope="module")
def renderer():
    renderer = Renderer()
    yield renderer
    renderer.close()


def trees(renderer, *bodies):
    return [json.loads(bytes(tree)) for tree in renderer.render(bodies)]


def plain(text):
    return [["plain", [text], ""]]


@pytest.mark.parametrize(
    "body",
    [
        Body("markdown", "![" * (MAX_CHARS // 2)),
        Body("markdown", "a" * (MAX_CHARS + 1)),
        Body("markdown", ">" * 500 + " deep"),
        Body("json", "[" * 50_000 + "]" * 50_000),
    ],
    ids=["slow", "long", "deep markdown", "deep json"],
)
def test_what_exceeds_a_limit_is_plain_and_whole_and_the_next_body_is_formatted(renderer, body):
    following = Body("markdown", f"after {len(body.text)}")
    assert trees(renderer, body, following) == [plain(body.text), [["p", [following.text], ""]]]


def test_plain_output_has_no_escapes(renderer):
    assert trees(renderer, Body("terminal", "\x1b[31ma" * MAX_CHARS)) == [plain("a" * MAX_CHARS)]


def test_a_body_is_rendered_once(renderer, monkeypatch):
    assert trees(renderer, HELLO) == [HELLO_TREE]
    monkeypatch.setattr(Worker, "ask", lambda *_: pytest.fail("rendered again"))
    assert trees(renderer, HELLO) == [HELLO_TREE]


def test_a_request_that_is_out_of_time_gets_plain_text():
    assert trees(Renderer(request_seconds=0), HELLO) == [plain("*hello*")]


def test_text_is_plain_where_no_process_can_be_started(monkeypatch, caplog):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    assert trees(Renderer(), HELLO) == [plain("*hello*")]
    assert "/no/such/python" in caplog.text


def test_a_process_that_hangs_is_ended():
    worker = Worker(answer_seconds=0.001)
    assert worker.ask(msgspec.json.encode(HELLO)) == GAVE_UP
    assert worker.pid is None


def test_an_idle_process_ends_and_the_next_body_starts_another():
    worker = Worker(idle_seconds=0.01)
    for _ in range(2):
        assert json.loads(worker.ask(msgspec.json.encode(HELLO))) == HELLO_TREE
        deadline = time.monotonic() + 30
        while worker.pid:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_the_server_itself_loads_no_parser():
    script = "import sys, runfall.render.renderer, runfall.render.sections; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "runfall.render.renderer" in loaded.stdout.split()
    assert not {"pygments", "markdown_it"} & set(loaded.stdout.split())
