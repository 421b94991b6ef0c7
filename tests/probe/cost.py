"""Measures the share of a core that the probe takes, with its commits: `python -m tests.probe.cost`."""

import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from runfall.events import TurnEnded
from tests.probe.desk import ClaudeCode, Codex, Desk, OpenCode1

SECONDS = 15
AGENTS = 10
PRINTER = "while date; do sleep 1; done"
SCENES = {
    "no agents": lambda agent: agent.kill(),
    "at their prompts": lambda agent: agent.prompt().tell(TurnEnded),
    "in silent commands": lambda agent: agent.prompt().run("a", "sleep 600 | tail -5"),
    "printing a line a second": lambda agent: agent.prompt().run("a", PRINTER),
}


def share_of_core(play, imitations):
    with TemporaryDirectory() as scratch, ExitStack() as cleanup, Desk(Path(scratch), cleanup) as desk:
        desk.now = None
        for number in range(AGENTS):
            (folder := desk.project / str(number)).mkdir()
            play(imitations[number % len(imitations)](desk, session=str(number), folder=folder))
        desk.told.poll = lambda now: now + 3_600_000
        desk.ingester.on_commit(desk.probe.notice_commit)
        desk.ingester.start()
        time.sleep(5)
        before = time.process_time()
        time.sleep(SECONDS)
        return (time.process_time() - before) / SECONDS


if __name__ == "__main__":
    for name, play in SCENES.items():
        imitations = [ClaudeCode] if "printing" in name else [ClaudeCode, Codex, OpenCode1]
        print(f"{name}: {share_of_core(play, imitations):.2%}", flush=True)
