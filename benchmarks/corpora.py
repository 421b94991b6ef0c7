"""The inputs. Each is made once and kept; a benchmark gets a copy that it may change."""

import os
import shutil
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from benchmarks import opencode_db
from benchmarks.corpus import DAY, transcripts, write_history, write_short_sessions
from benchmarks.corpus.scenes import plant_needle

CACHE = Path(os.environ.get("RUNFALL_BENCH_CACHE") or Path(__file__).parents[1] / ".bench").absolute()
MANY_FILES = 10_000


def history(home: Path, *, large: bool = False) -> Path:
    """Fills a Claude Code home with 200 MB or 2 GB. Returns its longest transcript, of 30 MB or 500 MB."""
    name, size, longest_size = ("history-2gb", 2e9, 500e6) if large else ("history-200mb", 200e6, 30e6)
    if given := os.environ.get("RUNFALL_BENCH_LARGE_HISTORY" if large else "RUNFALL_BENCH_HISTORY"):
        name = f"history-{zlib.crc32(os.fsencode(Path(given).absolute())):08x}"

    def build(folder: Path) -> None:
        if given:
            shutil.copytree(Path(given) / "projects", folder / "projects")  # the transcripts and nothing else
        else:
            write_history(folder, size, longest_size, time.time())
        plant_needle(folder, time.time() - 20 * DAY)

    kept = _kept(name, build)
    shutil.copytree(kept, home, copy_function=os.link)
    longest = max(transcripts(home), key=lambda path: path.stat().st_size)
    longest.unlink()  # it will be appended to, so it cannot be a link
    shutil.copy2(kept / longest.relative_to(home), longest)
    os.sync()
    return longest


def many_files(home: Path) -> None:
    kept = _kept("many-files", lambda folder: write_short_sessions(folder, MANY_FILES, time.time()))
    shutil.copytree(kept, home, copy_function=os.link)


def opencode_gigabyte(home: Path) -> Path:
    shutil.copytree(
        _kept("opencode-1gb", lambda folder: opencode_db.build(folder / "opencode.db", 2**30)), home
    )
    os.sync()
    return home / "opencode.db"


def _kept(name: str, build: Callable[[Path], object]) -> Path:
    folder, unfinished = CACHE / name, CACHE / f"{name}.unfinished"
    if not folder.exists():
        print(f"  making {folder}", file=sys.stderr)
        shutil.rmtree(unfinished, ignore_errors=True)
        build(unfinished)
        unfinished.rename(folder)
    return folder
