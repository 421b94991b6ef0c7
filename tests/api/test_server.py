"""What the server relies on in its libraries, beyond what they document."""

import subprocess
import sys

import pytest

from runfall.api import server
from runfall.feed.frames import SharedText


@pytest.mark.parametrize(
    ("subclass", "additions"), [(server.WebServer, {"stop"}), (server._RequestTimeoutProtocol, set())]
)
def test_uvicorn_still_has_every_method_that_is_overridden(subclass, additions):
    methods = {name for name in vars(subclass) if not name.startswith("_")} - additions
    assert methods
    assert methods <= set(dir(subclass.__base__))


def test_a_frame_is_sent_from_its_shared_encoding(served, monkeypatch):
    encoded, encode = [], SharedText.encode
    monkeypatch.setattr(SharedText, "encode", lambda text, *rest: encoded.append(text) or encode(text, *rest))
    with served.subscribe() as subscriber:
        assert subscriber.receive()["cursor"] in "".join(encoded)


def test_slow_modules_that_few_requests_need_are_not_loaded_at_start():
    slow = {"prometheus_client", "pygments", "markdown_it", "difflib", "runfall.masking"}
    script = f"import sys, runfall.cli.serve, runfall.api.server; print(sorted(sys.modules.keys() & {slow}))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
