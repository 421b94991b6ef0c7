"""Builds the file. Its policy lets only its own script and style apply, and allows no request."""

import asyncio
import re
from base64 import b64encode
from hashlib import sha256
from typing import NamedTuple

from runfall.api.backend import ReadBackend
from runfall.api.bundle import bundle
from runfall.api.page import web_folder
from runfall.api.share.masker import Masker
from runfall.api.share.recording import MaskingBackend, record
from runfall.outputs import safe_json
from runfall.render.renderer import Renderer
from runfall.store import Reader

_STYLESHEET = re.compile(r'<link rel="stylesheet" href="([^"]+)">')
_HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="dark light">
<title>runfall</title>
<link rel="icon" href="data:image/svg+xml;base64,{icon}">
<style>{style}</style>
<script type="module">{script}</script>
</head>
<body class="saved">
<noscript>This file needs JavaScript. Open it in a browser rather than in a preview.</noscript>
<p id="failure" role="alert"></p>
<script>{boot}</script>
<script id="recording" type="application/json" data-masked="{masked}">"""
_TAIL = b"</script>\n</body>\n</html>\n"


class SharedFile(NamedTuple):
    content: bytes
    masked: int | None  # how many different secrets, if it is masked


async def build(reader: Reader, session_id: str, run_id: str | None, *, mask: bool) -> SharedFile:
    """Builds the file with a renderer of its own, so that a long export does not hold up the open pages."""
    renderer, masker = Renderer(), Masker() if mask else None
    backend = (
        MaskingBackend(reader, renderer=renderer, masker=masker)
        if masker
        else ReadBackend(reader, renderer=renderer)
    )
    try:
        data = await _recorded(backend, session_id, run_id)
        if masker is not None and await asyncio.to_thread(masker.learn_repeats, data):
            # Record again: replacing the secrets in `data` would miss those that highlighting has split.
            data = await _recorded(backend, session_id, run_id)
    finally:
        await renderer.close()
    return await asyncio.to_thread(_assemble, data, masker)


async def _recorded(backend: ReadBackend, session_id: str, run_id: str | None) -> bytes:
    return await asyncio.to_thread(safe_json.encode, await record(backend, session_id, run_id))


def _assemble(data: bytes, masker: Masker | None) -> SharedFile:
    web = web_folder()
    sheets = [*_STYLESHEET.findall((web / "index.html").read_text("utf-8")), "css/saved.css"]
    style = "\n".join((web / sheet).read_text("utf-8") for sheet in sheets)
    script = bundle(web / "saved" / "main.js")
    boot = (web / "boot.js").read_text("utf-8")
    policy = (
        f"default-src 'none'; script-src {_hash(boot)} {_hash(script)}; style-src {_hash(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    icon = b64encode((web / "icons" / "runfall.svg").read_bytes()).decode()
    masked = masker.count if masker else None
    head = _HEAD.format(
        policy=policy, icon=icon, style=style, script=script, boot=boot, masked=masked if masker else ""
    )
    # Without a `<`, no text can end the element that holds it.
    return SharedFile(head.encode() + data.replace(b"<", rb"\u003c") + _TAIL, masked)


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
