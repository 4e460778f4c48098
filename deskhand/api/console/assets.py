"""Serves the console's static files, which hold no data and so need no key."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from deskhand.core.errors import Code, DeskhandError

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATIC = Path(__file__).parent / "static"
_FILES = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _TYPES}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy allowed, the browser refuses innerHTML and every other way from text to markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
}

router = APIRouter(include_in_schema=False)


@router.get("/")
async def page() -> FileResponse:
    return await asset("index.html")


@router.get("/console/{name:path}")
async def asset(name: str) -> FileResponse:
    if not (path := _FILES.get(name)):
        raise DeskhandError(Code.NOT_FOUND, "The console has no such file.")
    return FileResponse(path, media_type=_TYPES[path.suffix], headers=_HEADERS)
