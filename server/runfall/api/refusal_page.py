"""What a browser is shown in place of a refusal's JSON. It needs no other file, as those are refused too."""

import base64
import hashlib
from html import escape

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, Response

from runfall.api.errors import ApiError

_STYLE = """
body { max-width: 26rem; margin: 20vh auto; padding: 0 1rem; font: 15px/1.5 system-ui, sans-serif; }
html { background: light-dark(#ffffff, #0e1116); color: light-dark(#1a2130, #e6e9ef); }
h1 { font-size: 1.25rem; }
form { display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 0.25rem 0.5rem; }
label { grid-column: 1 / -1; }
input, button { padding: 0.4rem 0.7rem; border: 1px solid GrayText; border-radius: 6px; font: inherit; }
input { background: none; }
button { border-color: transparent; background: #2259d1; color: white; }
[role=alert] { color: light-dark(#c2262e, #ff7373); font-weight: 600; }
"""
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POLICY = "; ".join(
    [
        "default-src 'none'",
        f"style-src 'sha256-{_STYLE_HASH}'",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'self'",
        "frame-ancestors 'none'",
    ]
)
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="dark light">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
<h1>{title}</h1>
{body}
</html>
"""
# A form without an action goes to the page's own URL and keeps its fragment, so to the link asked for.
_FORM = """<form>
{kept}
<label for="token">Token</label>
<input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
<button>Sign in</button>
</form>
{verdict}
<p>The token is the value of <code>--token</code> or <code>RUNFALL_TOKEN</code>. If you gave neither, it is in
the URL that runfall printed when it started, and in the file <code>token</code> in its data folder.</p>"""


def wants_page(request: HTTPConnection) -> bool:
    return request.scope.get("method") == "GET" and "text/html" in request.headers.get("accept", "")


def refusal_page(request: HTTPConnection, refusal: ApiError) -> Response:
    if refusal.status == 401:
        title, body = "Sign in to runfall", _sign_in_form(request)
    else:
        title, body = "runfall refused this request", f"<p>{escape(str(refusal))}</p>"
    headers = {**(refusal.headers or {}), "Content-Security-Policy": _POLICY}
    return HTMLResponse(_PAGE.format(title=title, style=_STYLE, body=body), refusal.status, headers)


def _sign_in_form(request: HTTPConnection) -> str:
    kept = "".join(
        f'<input type="hidden" name="{escape(name)}" value="{escape(value)}">'
        for name, value in request.query_params.multi_items()
        if name != "token"
    )
    verdict = '<p role="alert">That token is wrong.</p>' if "token" in request.query_params else ""
    return _FORM.format(kept=kept, verdict=verdict)
