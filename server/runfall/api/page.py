"""The page's static files."""

from contextlib import suppress
from pathlib import Path

from anyio import to_thread
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from runfall.api.bundle import bundle

PACKAGE = Path(__file__).parent.parent
BUNDLE = "bundle.js"  # main.js with all that it imports, joined for each request

# Not left to `mimetypes`: on Windows it follows the registry, which often calls a module text/plain.
MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


def web_folder() -> Path:
    in_wheel, in_checkout = PACKAGE / "web", PACKAGE.parent.parent / "web"
    return in_wheel if in_wheel.is_dir() else in_checkout


class Page(StaticFiles):
    def __init__(self) -> None:
        super().__init__(directory=web_folder(), check_dir=False)

    def has_file(self, path: str) -> bool:
        if path == f"/{BUNDLE}":
            return True
        with suppress(OSError, ValueError):  # a name that is too long, or holds a NUL
            return Path(path).suffix in MEDIA_TYPES and self.lookup_path(path.lstrip("/"))[1] is not None
        return False

    async def get_response(self, path: str, scope: Scope) -> Response:
        path = "index.html" if path == "." else path
        media_type = MEDIA_TYPES.get(Path(path).suffix)
        if media_type is None:
            raise HTTPException(404 if scope["method"] in ("GET", "HEAD") else 405)
        if path == BUNDLE and scope["method"] in ("GET", "HEAD"):
            response = Response(await to_thread.run_sync(bundle, web_folder() / "main.js"))
        else:
            response = await super().get_response(path, scope)
        response.headers.update({"Content-Type": media_type, "Cache-Control": "no-cache"})
        return response
