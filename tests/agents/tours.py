"""The recordings that `scripts/live` makes of the tours in `tests/live`."""

import json
import shutil
from pathlib import Path

from runfall.testing import calls_of
from tests.support.pipeline import Pipeline

FIXTURES = Path(__file__).parents[1] / "fixtures"


class Recording:
    """A copy of a recording, which a test may cut short or add to before it reads it."""

    def __init__(self, folder, name, transcript):
        self.agent = name.partition("/")[0]
        self.home = shutil.copytree(FIXTURES / name, folder / "home")
        (self.file,) = self.home.glob(transcript)
        self.records = [json.loads(line) for line in self.file.read_text().splitlines()]
        self._data = folder / "data"

    def index(self, *texts):
        """The position of the first record whose JSON has all of `texts`."""
        lines = (json.dumps(record, separators=(",", ":")) for record in self.records)
        return next(index for index, line in enumerate(lines) if all(text in line for text in texts))

    def cut_after(self, *texts):
        del self.records[self.index(*texts) + 1 :]
        return self

    def read(self, now=None):
        """Writes `records` and reads them, into the store of any earlier reading."""
        self.file.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in self.records))
        with Pipeline.of(self._data, self.agent, self.home, **({"now": now} if now else {})) as pipeline:
            self.sessions = pipeline.drain().export()
            (self.session,) = (each for each in self.sessions if not each["parent_session_id"])
            self.messages = pipeline.messages(self.session["id"])
            self.alerts = pipeline.alerts()
            (self.status,) = pipeline.status()
        self.calls = {call["native_id"]: call for call in calls_of(*self.sessions)}
        self.runs = {run["user_prompt"]: run for run in self.session["runs"]}
        return self

    def said(self, role):
        return [message.text for message in self.messages if message.role == role]

    def notices(self):
        """Errors and the person's own commands."""
        marked = (message for message in self.messages if message.notice not in (None, "compaction"))
        return [(message.notice, message.text.strip()) for message in marked]
