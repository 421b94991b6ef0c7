"""One server that most tests share, with recordings of each agent and a home that tests write to."""

import shutil
import tarfile
from pathlib import Path

from playwright.sync_api import expect

from tests.support.stage import Stage, ago

FIXTURES = Path(__file__).parents[1] / "fixtures"
PREFIX = "/tools/runfall/"
RECORDINGS = {
    "claude-code": ("2.1.358.tar.xz", ""),
    "codex": ("0.177.3", ""),
    "openclaw": ("2026.9.6.tar.xz", "state"),
    "opencode": ("1.19.5.tar.xz", ""),
}


class Site(Stage):
    def __init__(self, folder):
        sources = ["--codex", FIXTURES / "codex" / "0.50.0"]  # for its inferred times
        for agent, (name, home) in RECORDINGS.items():
            sources += [f"--{agent}", _unpacked(FIXTURES / agent / name, folder / agent) / home]
        super().__init__(folder, *sources, "--public-url", f"http://localhost{PREFIX}")

    def calls(self, session_id):
        runs = self.get_all(f"/api/sessions/{session_id}/runs", "runs")
        return [call for run in reversed(runs) for call in run["tool_calls"]]

    def open(self, page, session_id, rest="chat"):
        page.goto(f"{self.url}/#/sessions/{session_id}/{rest}")

    def open_chat(self, page, writer):
        self.open(page, self.session_id(writer))
        expect(page.locator(".message").first).to_be_attached()


def _unpacked(recording, home):
    if recording.is_dir():
        return shutil.copytree(recording, home)
    with tarfile.open(recording) as archive:
        archive.extractall(home, filter="data")
    return home


def lanes(page, group=None):
    """The lanes of one of the board's groups, or else those of all active sessions."""
    if group:
        return page.get_by_role("main").get_by_role("list", name=group).get_by_role("listitem")
    return page.locator("li.lane:not([data-kind=resting])")


def panel(page):
    return page.get_by_role("complementary", name="Call details")


def section(page, title):
    return panel(page).get_by_role("region", name=title, exact=True)


def badge(page, call):
    return page.locator(f".badge[data-call='{call['id']}']")


def transcript(page):
    return page.get_by_role("region", name="Transcript")


def started(stage, title, since):
    writer = stage.writer(title)
    writer.prompt(f"Please: {title}", at=ago(since))
    return writer
