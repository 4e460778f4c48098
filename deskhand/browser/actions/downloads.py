"""The `download` verb: clicks a control and keeps the file that the browser receives."""

import asyncio
import os
import re
import shutil
import tempfile
import time
import unicodedata
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urldefrag, urlsplit

from playwright.async_api import CDPSession, Page
from playwright.async_api import Download as PlaywrightDownload
from playwright.async_api import Error as PlaywrightError

from deskhand.browser.actions.pointer import click_when_ready
from deskhand.browser.page import in_page
from deskhand.browser.page.targets import Found, find, quoted
from deskhand.browser.page.view import LOAD_TIMEOUT, NotYet, View
from deskhand.browser.runtime.playwright_private import partial_download_path
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.steps import Download

MOST_BYTES = 500 * 2**20
_LONGEST_NAME = 200
_SIZE_POLL = 0.1
# Chromium resends the request of an interrupted download if the response has one of these headers.
_VALIDATORS = ("etag", "last-modified")


@dataclass(frozen=True)
class ResponseHead:
    """The status and headers of a response that arrived during the step."""

    url: str
    status: int
    headers: dict[str, str]

    @property
    def is_page(self) -> bool:
        return "html" in self.headers.get("content-type", "") and not self.is_attachment

    @property
    def is_attachment(self) -> bool:
        return self.headers.get("content-disposition", "").lower().startswith("attachment")

    @property
    def is_file(self) -> bool:
        """Whether the response should be saved.

        Text or JSON with no file name may be an error, so it is not.
        """
        named = "filename" in self.headers.get("content-disposition", "")
        suffix = re.search(r"\.(?!php|aspx?|jsp|do|cgi)\w{2,4}$", urlsplit(self.url).path)
        shown = re.match(r"text/plain|.*(json|/xml)|$", self.headers.get("content-type", ""))
        return (
            self.status == 200
            and not self.is_page
            and bool(self.is_attachment or named or suffix or not shown)
        )

    @property
    def size(self) -> int | None:
        length = self.headers.get("content-length", "")
        return int(length) if length.isdecimal() and "content-encoding" not in self.headers else None


@dataclass
class PendingDownloads:
    """The downloads, responses and new tabs that have appeared since the step began."""

    transfers: list[PlaywrightDownload] = field(default_factory=list)
    served: list[ResponseHead] = field(default_factory=list)
    popups: list[Page] = field(default_factory=list)


async def download(view: View, step: Download) -> str:
    """Clicks the step's target, waits for the file, and returns the name under which the file is kept."""
    clicked: list[Found] = []
    saved_blobs: set[str] = set()

    async def aim() -> Found:
        clicked.append(await find(view, step.target, "click", step.within, "aimToClick", not view.acted))
        return clicked[-1]

    async def begun() -> PlaywrightDownload:
        if pending.transfers:
            return pending.transfers[0]
        if pending.served and (last := pending.served[-1]).status >= 400:
            message = f"The site answered {last.url} with HTTP {last.status}, and no file."
            raise DeskhandError(Code.SITE_ERROR, message, url=last.url, status=last.status)
        if view.url.startswith("blob:") and view.url not in saved_blobs:
            saved_blobs.add(view.url)
            await in_page.call(clicked[-1].frame, "saveBlob", view.url)
        alerts = [text for _, texts in await view.call_all("alertsShown") for text in texts]
        said = (
            f" The page says: {quoted(alerts, ' ')}" if alerts else " If it is slow, give the step a timeout."
        )
        raise NotYet(Code.CHECK_FAILED, f"The {clicked[-1].text} gave no file.{said}")

    async with _watching_downloads(view) as pending:
        await click_when_ready(view, aim, step.timeout)
        transfer = await view.until(begun, step.timeout)
        served = next(
            (one for one in reversed(pending.served) if one.url == urldefrag(transfer.url).url), None
        )
        return await keep(view, transfer, served, step.file, step.timeout)


async def keep(
    view: View,
    transfer: PlaywrightDownload,
    served: ResponseHead | None,
    name: str | None,
    timeout: float | None,
) -> str:
    """Waits for the whole file, adds the file to `view.downloads`, and returns its name."""
    source = await _complete(transfer, served, timeout or LOAD_TIMEOUT)
    name = safe_name(name or transfer.suggested_filename)
    handle, kept = tempfile.mkstemp(prefix="deskhand-download-")
    os.close(handle)
    view.downloads.append((name, Path(shutil.move(source, kept))))
    return name


def safe_name(name: str) -> str:
    """Returns a version of the name that is a valid file name, and never a path, on every system."""
    printable = "".join(c for c in unicodedata.normalize("NFC", name) if unicodedata.category(c)[0] != "C")
    name = re.sub(r'[/\\:*?"<>|]', "_", printable).strip(". ") or "download"
    if re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name, re.IGNORECASE):
        name = f"_{name}"
    suffix = Path(name).suffix if len(Path(name).suffix) <= 10 else ""
    stem = name.removesuffix(suffix).encode()[: _LONGEST_NAME - len(suffix.encode())]
    return stem.decode(errors="ignore") + suffix


async def _complete(transfer: PlaywrightDownload, served: ResponseHead | None, timeout: float) -> Path:
    """Waits until the download is complete, and returns its path in Playwright's folder."""
    name, promised = transfer.suggested_filename, served and served.size
    partial = partial_download_path(transfer)
    ended = asyncio.ensure_future(transfer.failure())
    size, grew_at = 0, time.monotonic()
    try:
        while not (await asyncio.wait([ended], timeout=_SIZE_POLL))[0]:
            with suppress(FileNotFoundError):
                if (grown := partial.stat().st_size) > size:
                    size, grew_at = grown, time.monotonic()
            _require_within_limit(name, max(size, promised or 0))
            if time.monotonic() - grew_at > timeout:
                raise _broken(name, f"nothing more came for {timeout:g}s")
    finally:
        ended.cancel()
    if served and served.status >= 400:
        raise _broken(name, f"the site answered HTTP {served.status}")
    if ended.result():
        raise _broken(name, "it failed or was cut off")
    path = await transfer.path()
    size = path.stat().st_size
    _require_within_limit(name, size)
    # Chromium reports success for a file that ends before its Content-Length.
    if promised and size < promised:
        raise _broken(name, f"it was cut off after {size:,} of {promised:,} bytes")
    if served and served.is_page and not urlsplit(served.url).path.endswith((".html", ".htm")):
        raise _broken(name, f"the site sent the web page {served.url} in its place")
    return path


def _require_within_limit(name: str, size: int) -> None:
    if size > MOST_BYTES:
        message = f'"{name}" is larger than {MOST_BYTES / 2**20:g} MiB. Export a smaller part.'
        raise DeskhandError(Code.LIMIT_EXCEEDED, message, limit=MOST_BYTES)


def _broken(name: str, cause: str) -> DeskhandError:
    return DeskhandError(Code.SITE_ERROR, f'Could not download "{name}": {cause}.')


@asynccontextmanager
async def _watching_downloads(view: View) -> AsyncIterator[PendingDownloads]:
    """Collects the downloads of every tab.

    On exit, deletes their files and closes the tabs opened for them.
    """
    pending, context, pages = PendingDownloads(), view.context, view.pages

    def on_download(transfer: PlaywrightDownload) -> None:
        pending.transfers.append(transfer)

    def on_page(page: Page) -> None:
        pending.popups.append(page)
        page.on("download", on_download)

    assert context.browser
    # Only the browser's own session sees the first request of a new tab.
    cdp = await context.browser.new_browser_cdp_session()
    cdp.on("Fetch.requestPaused", lambda event: _on_response(cdp, event, pending))
    context.on("page", on_page)
    for page in pages:
        page.on("download", on_download)
    try:
        patterns = [{"resourceType": kind, "requestStage": "Response"} for kind in ("Document", "Other")]
        await cdp.send("Fetch.enable", {"patterns": patterns})
        yield pending
    finally:
        context.remove_listener("page", on_page)
        for page in (*pages, *pending.popups):
            page.remove_listener("download", on_download)
        with suppress(PlaywrightError):
            await cdp.detach()
        for transfer in pending.transfers:
            with suppress(PlaywrightError):
                await transfer.cancel()
                await transfer.delete()
        with suppress(PlaywrightError):
            await asyncio.gather(*(page.close() for page in pending.popups if pending.transfers))


async def _on_response(cdp: CDPSession, event: dict[str, Any], pending: PendingDownloads) -> None:
    """Makes the browser save a file that it would display, such as a PDF, so that one request is enough."""
    headers = event.get("responseHeaders", [])
    by_name = {header["name"].lower(): header["value"] for header in headers}
    served = ResponseHead(event["request"]["url"], event.get("responseStatusCode", 0), by_name)
    is_icon = event["resourceType"] == "Other" and "icon" in served.url
    reply = {"requestId": event["requestId"]}
    if not is_icon:
        pending.served.append(served)
    with suppress(PlaywrightError):
        if is_icon or not served.is_file:
            await cdp.send("Fetch.continueRequest", reply)
            return
        disposition = re.sub(
            r"^(\s*(inline|attachment)\s*;?)?",
            "attachment;",
            by_name.get("content-disposition", ""),
            flags=re.I,
        )
        kept = [each for each in headers if each["name"].lower() not in (*_VALIDATORS, "content-disposition")]
        kept.append({"name": "Content-Disposition", "value": disposition})
        await cdp.send(
            "Fetch.continueResponse", {**reply, "responseCode": served.status, "responseHeaders": kept}
        )
