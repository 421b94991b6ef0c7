"""Joins the page's modules into one script.

A shared file cannot import others, and a page that asks for each module loads three times as slowly.
It knows the forms that the page uses: named imports, and `export` before a declaration.
"""

import re
from pathlib import Path

_IMPORT = re.compile(r'^import \{(?P<names>[^}]*)\} from "(?P<path>[^"]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async function|function\*?|class|const) (\w+))", re.MULTILINE)
_OTHER_FORM = re.compile(r"^(?:import|export)\b.*", re.MULTILINE)
_ENDS_SCRIPT = re.compile(r"<(?=/script|!--)", re.IGNORECASE)


def bundle(entry: Path) -> str:
    """Each module becomes a function that is called once, after those that it imports."""
    variables: dict[Path, str] = {}
    parts: list[str] = []

    def add(path: Path, importers: tuple[Path, ...]) -> str:
        if path in importers:
            raise ValueError(f"{path.name} imports itself, by way of {importers[-1].name}.")

        def take(found: re.Match[str]) -> str:
            variable = add((path.parent / found["path"]).resolve(), (*importers, path))
            return f"const {{{found['names'].replace(' as ', ': ')}}} = {variable};\n"

        if path not in variables:
            source = path.read_text("utf-8")
            body = _EXPORT.sub("", _IMPORT.sub(take, source))
            if other := _OTHER_FORM.search(body):
                raise ValueError(f"{path.name} cannot be bundled, because of: {other[0]}")
            variables[path] = f"module{len(variables)}"
            exported = ", ".join(_EXPORT.findall(source))
            parts.append(f"const {variables[path]} = (() => {{\n{body}return {{ {exported} }};\n}})();\n")
        return variables[path]

    add(entry.resolve(), ())
    return _ENDS_SCRIPT.sub(r"\\x3c", "".join(parts))
