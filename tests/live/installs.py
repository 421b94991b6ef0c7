"""Real agents from npm, each release in its own folder of a cache."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE_VARIABLE = "RUNFALL_LIVE_CACHE"


def cache_folder():
    return Path(os.environ.get(CACHE_VARIABLE) or ROOT / ".tools/live").resolve()


@dataclass(frozen=True)
class Install:
    """One release. A test module lists the ones that it needs as `INSTALLS`."""

    package: str  # name@version
    npm_options: tuple[str, ...] = ()

    @property
    def folder(self):
        return cache_folder() / re.sub(r"[^\w.]+", "-", self.package).strip("-")

    def fetch(self):
        """Packages run no install scripts here, since this is outside the sandbox."""
        finished = self.folder / ".installed"
        if finished.exists():
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        options = ["--ignore-scripts", "--no-audit", "--no-fund", *self.npm_options]
        subprocess.run(["npm", "install", "--prefix", self.folder, *options, self.package], check=True)
        finished.touch()

    def find(self, pattern):
        """The first file below `node_modules` that matches."""
        matches = sorted((self.folder / "node_modules").glob(pattern))
        assert matches, f"{self.package} has no {pattern}; delete {self.folder} to install it again"
        return matches[0]
