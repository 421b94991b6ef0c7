"""Tool calls with believable inputs, results and durations."""

from dataclasses import dataclass
from random import Random
from typing import Any

from benchmarks.corpus.text import CODE, COMMANDS, LOG, NAMES, PATHS, PROSE, about, lines


@dataclass
class Call:
    name: str
    input: dict[str, Any]
    seconds: float | None  # None leaves it open
    result: Any = ""
    details: Any = None  # Claude Code stores most results twice
    failed: bool = False


def any_call(chance: Random) -> Call:
    (make,) = chance.choices([read, shell, edit, grep, write, fetch], [33, 32, 18, 11, 4, 2])
    seconds = round(chance.lognormvariate({shell: 0.6, fetch: 1.2}.get(make, -2.6), 1.2), 3)
    if make is shell:
        return shell(chance, seconds, failed=chance.random() < 0.08)
    return make(chance, seconds)


def shell(chance: Random, seconds: float | None, command: str = "", *, failed: bool = False) -> Call:
    command, output = command or lines(chance, COMMANDS), lines(chance, LOG, about(chance, 14, 400))
    asked = {"command": command, "description": f"Run {command}"}
    if failed:
        return Call("Bash", asked, seconds, f"Exit code 1\n{output}", f"Error: Exit code 1\n{output}", True)
    details = {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
    return Call("Bash", asked, seconds, output, details)


def read(chance: Random, seconds: float) -> Call:
    path, count = _path(chance), about(chance, 70, 1200)
    code = lines(chance, CODE, count)
    numbered = "\n".join(f"{number:6}→{line}" for number, line in enumerate(code.split("\n"), 1))
    file = {"filePath": path, "content": code, "numLines": count, "startLine": 1, "totalLines": count}
    return Call("Read", {"file_path": path}, seconds, numbered, {"type": "text", "file": file})


def edit(chance: Random, seconds: float, path: str = "") -> Call:
    path = path or _path(chance)
    old, new = lines(chance, CODE, about(chance, 4, 40)), lines(chance, CODE, about(chance, 6, 60))
    patch = [f"-{line}" for line in old.split("\n")] + [f"+{line}" for line in new.split("\n")]
    lengths = {"oldLines": old.count("\n") + 1, "newLines": new.count("\n") + 1}
    details = {
        "filePath": path,
        "oldString": old,
        "newString": new,
        "originalFile": lines(chance, CODE, about(chance, 110, 1500)),
        "structuredPatch": [{"oldStart": 1, "newStart": 1, **lengths, "lines": patch}],
    }
    asked = {"file_path": path, "old_string": old, "new_string": new}
    return Call("Edit", asked, seconds, f"The file {path} has been updated.", details)


def write(chance: Random, seconds: float) -> Call:
    path, code = _path(chance), lines(chance, CODE, about(chance, 60, 600))
    details = {"type": "create", "filePath": path, "content": code, "structuredPatch": []}
    asked = {"file_path": path, "content": code}
    return Call("Write", asked, seconds, f"File created successfully at: {path}", details)


def grep(chance: Random, seconds: float) -> Call:
    count = about(chance, 10, 200)
    found = lines(chance, LOG, count)
    asked = {"pattern": lines(chance, NAMES), "output_mode": "content"}
    return Call("Grep", asked, seconds, found, {"mode": "content", "content": found, "numLines": count})


def fetch(chance: Random, seconds: float) -> Call:
    url, page = (
        f"https://docs.example.test/{lines(chance, NAMES)}",
        lines(chance, PROSE, about(chance, 15, 100)),
    )
    asked = {"url": url, "prompt": lines(chance, PROSE)}
    return Call("WebFetch", asked, seconds, page, {"code": 200, "result": page, "url": url})


def _path(chance: Random) -> str:
    return f"/srv/code/{lines(chance, PATHS)}"
