from dataclasses import replace

import pytest

from runfall.agents import installed
from runfall.testing import Pipeline
from tests.faults.homes import Homes


def fail(_):
    raise LookupError


@pytest.mark.parametrize("function", ["resume", "is_private"])
def test_an_agents_function_that_raises_is_logged_once_and_its_sessions_are_read(tmp_path, caplog, function):
    agent = replace(installed()["openclaw"], **{function: fail})
    with Homes(tmp_path / "homes") as homes:
        homes.turn("first")
        homes.turn("second")
        for _ in range(2):  # private sessions are looked for at the start
            sources = [agent.open_home(homes.paths["openclaw"])]
            with Pipeline(tmp_path / "data", sources.copy, agents=[agent]) as pipeline:
                rows = pipeline.drain().export()
    assert sorted(session["title"] for session in rows) == ["first", "second"]
    assert caplog.messages == [
        f"The {function} function of OpenClaw raised LookupError. Report it to the agent's author."
    ]
