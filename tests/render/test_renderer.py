import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager

import msgspec
import psutil
import pytest

from runfall.render.process import GAVE_UP, RenderProcess
from runfall.render.renderer import MAX_CHARS, Renderer
from runfall.render.tree import Body
from tests.support.server import wait_for

HELLO = Body("markdown", "*hello*")
HELLO_LINE = msgspec.json.encode(HELLO)
HELLO_TREE = [["p", [["em", ["hello"], ""]], ""]]
SLOW = Body("markdown", "![" * (MAX_CHARS // 2))


@asynccontextmanager
async def closing(it):
    try:
        yield it
    finally:
        await it.close()


@pytest.fixture
async def renderer():
    async with closing(Renderer()) as renderer:
        yield renderer


async def trees(renderer, *bodies):
    return [json.loads(bytes(tree)) for tree in await renderer.render(bodies)]


def plain(text):
    return [["plain", [text], ""]]


def children():
    return {child.pid for child in psutil.Process().children()}


@pytest.mark.parametrize(
    "body",
    [
        SLOW,
        Body("markdown", "a" * (MAX_CHARS + 1)),
        Body("markdown", ">" * 500 + " deep"),
        Body("json", "[" * 50_000 + "]" * 50_000),
    ],
    ids=["slow", "long", "deep markdown", "deep json"],
)
async def test_what_exceeds_a_limit_is_plain_and_whole_and_the_next_body_is_formatted(renderer, body):
    assert await trees(renderer, body, HELLO) == [plain(body.text), HELLO_TREE]


async def test_the_longest_body_is_formatted(renderer):
    text = "é" * MAX_CHARS
    assert await trees(renderer, Body("markdown", text)) == [[["p", [text], ""]]]


async def test_plain_output_has_no_escapes(renderer):
    assert await trees(renderer, Body("terminal", "\x1b[31ma" * MAX_CHARS)) == [plain("a" * MAX_CHARS)]


async def test_a_body_is_rendered_once(renderer, monkeypatch):
    assert await trees(renderer, HELLO) == [HELLO_TREE]
    monkeypatch.setattr(RenderProcess, "ask", lambda *_: pytest.fail("rendered again"))
    assert await trees(renderer, HELLO) == [HELLO_TREE]


async def test_concurrent_requests_each_get_their_own_answer(renderer):
    answers = await asyncio.gather(*(trees(renderer, Body("markdown", f"n{n}")) for n in range(10)))
    assert answers == [[[["p", [f"n{n}"], ""]]] for n in range(10)]


async def test_the_answer_to_a_cancelled_request_goes_to_no_other(renderer):
    await trees(renderer, Body("markdown", "starts the process"))
    request = asyncio.create_task(trees(renderer, SLOW))
    await asyncio.sleep(0)
    request.cancel()
    assert await trees(renderer, HELLO) == [HELLO_TREE]


async def test_a_request_that_is_out_of_time_gets_plain_text():
    assert await trees(Renderer(request_seconds=0), HELLO) == [plain("*hello*")]


async def test_text_is_plain_where_no_process_can_be_started(renderer, monkeypatch, caplog):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    assert await trees(renderer, HELLO) == [plain("*hello*")]
    assert "/no/such/python" in caplog.text


async def test_the_process_imports_nothing_from_the_current_folder(renderer, tmp_path, monkeypatch):
    (tmp_path / "msgspec.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    assert await trees(renderer, HELLO) == [HELLO_TREE]


async def test_a_process_that_hangs_is_ended():
    others = children()
    assert await RenderProcess(answer_seconds=0).ask(HELLO_LINE) == GAVE_UP
    assert children() <= others


async def test_an_idle_process_ends_and_the_next_body_starts_another():
    others = children()
    async with closing(RenderProcess(idle_seconds=0.01)) as process:
        for _ in range(2):
            assert json.loads(await process.ask(HELLO_LINE)) == HELLO_TREE
            await asyncio.to_thread(wait_for, lambda: children() <= others, "the process to end")


async def test_closing_answers_the_requests_under_way_and_leaves_no_process(caplog):
    others, process = children(), RenderProcess()
    requests = [asyncio.create_task(process.ask(HELLO_LINE)) for _ in range(3)]
    await asyncio.sleep(0)  # the first is now starting the process
    await process.close()
    assert (await asyncio.gather(*requests))[1:] == [None, None]
    assert (children() <= others, caplog.text) == (True, "")


def test_the_server_itself_loads_no_parser():
    script = "import sys, runfall.render.renderer, runfall.render.sections; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "runfall.render.renderer" in loaded.stdout.split()
    assert not {"pygments", "markdown_it"} & set(loaded.stdout.split())
