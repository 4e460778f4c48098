"""`PausedRequest`: reads and resumes one request that Chromium has paused."""

import base64
import time
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import CDPSession, Error

from deskhand.guardrails.requests.classification import LABELS, BrowserRequest, Kind
from deskhand.guardrails.requests.retries import Copy

_KINDS: dict[str, Kind] = {"Document": "page", "Ping": "beacon"}
_UPLOAD_HEADERS = ("upload-length", "upload-offset", "content-range", "x-file-name")


@dataclass(frozen=True)
class PausedRequest:
    """A request or response that Chromium has paused, with the CDP `Fetch` commands that resume it."""

    cdp: CDPSession
    event: dict[str, Any]
    paused_at: float = field(default_factory=time.monotonic)

    @property
    def id(self) -> str:
        return str(self.event["requestId"])

    @property
    def frame(self) -> str:
        return str(self.event.get("frameId", ""))

    @property
    def status(self) -> int | None:
        return self.event.get("responseStatusCode")

    @property
    def is_response(self) -> bool:
        return "responseStatusCode" in self.event or "responseErrorReason" in self.event

    @property
    def is_page(self) -> bool:
        """Whether the response is HTML that the browser shows, and does not download."""
        is_html = self.response_header("content-type").partition(";")[0] == "text/html"
        return is_html and not self.response_header("content-disposition")

    @property
    def preflight_method(self) -> str:
        """For a CORS preflight, the method of the request that it asks permission for. Otherwise empty."""
        return self._request_header("access-control-request-method")

    def request(self) -> BrowserRequest:
        sent = self.event["request"]
        parts = sent.get("postDataEntries", ())
        body = b"".join(base64.b64decode(part.get("bytes", "")) for part in parts)
        unseen = any("bytes" not in part for part in parts) or (sent.get("hasPostData", False) and not parts)
        has_file = unseen or any(map(self._request_header, _UPLOAD_HEADERS))
        kind = _KINDS.get(self.event["resourceType"], "fetch")
        labels = tuple((name, value) for name in LABELS if (value := self._request_header(name)))
        content_type = self._request_header("content-type")
        method, referrer = sent["method"].upper(), self._request_header("referer")
        return BrowserRequest(
            method, sent["url"], kind, content_type, body, labels, has_file, referrer=referrer
        )

    @property
    def sender(self) -> str:
        """The origin of the page that sends the request, if the request states it."""
        return self._request_header("origin")

    def as_copy(self) -> Copy:
        return Copy.of(self.request(), self.event["request"]["headers"], time.time())

    def _request_header(self, name: str) -> str:
        headers = self.event["request"]["headers"]
        return next((value for key, value in headers.items() if key.lower() == name), "")

    def response_header(self, name: str) -> str:
        headers = self.event.get("responseHeaders", ())
        return next((each["value"] for each in headers if each["name"].lower() == name), "")

    async def proceed(self, *, pause_at_response: bool = False) -> bool:
        """Resumes the request. Returns False if the page had already withdrawn it."""
        options = {"interceptResponse": True} if pause_at_response else {}
        return not _is_withdrawn(await self._send("continueRequest", **options))

    async def proceed_with_header(self, name: str, value: str) -> None:
        headers = [*self.event["responseHeaders"], {"name": name, "value": value}]
        body = await self.response_body()
        if body is None:
            await self.abort()
            return
        # Chromium acts on a changed security header only if the whole response is replaced.
        await self.answer(headers, body)

    async def answer(self, headers: list[dict[str, str]], body: bytes) -> None:
        """Answers with HTTP 200, in the site's place."""
        encoded = base64.b64encode(body).decode()
        await self._send("fulfillRequest", responseCode=200, responseHeaders=headers, body=encoded)

    async def abort(self) -> None:
        # Any other reason would replace the page that is showing with an error page.
        await self._send("failRequest", errorReason="Aborted")

    async def answer_empty(self) -> None:
        """Answers with a 204 that passes any CORS check, so that the page does not try again."""
        headers = {
            "Access-Control-Allow-Origin": self._request_header("origin") or "*",
            "Access-Control-Allow-Methods": self.preflight_method or "*",
            "Access-Control-Max-Age": "0",
            "Access-Control-Allow-Credentials": "true",
            "Access-Control-Allow-Headers": self._request_header("access-control-request-headers") or "*",
        }
        listed = [{"name": name, "value": value} for name, value in headers.items()]
        await self._send("fulfillRequest", responseCode=204, responseHeaders=listed, body="")

    async def response_body(self) -> bytes | None:
        """The whole body, or None if it is unavailable or was cut short."""
        reply = await self._send("getResponseBody")
        if isinstance(reply, Error):
            return None
        body = base64.b64decode(reply["body"]) if reply["base64Encoded"] else str(reply["body"]).encode()
        length = self.response_header("content-length")
        cut_short = (
            length.isdecimal() and len(body) < int(length) and not self.response_header("content-encoding")
        )
        return None if cut_short else body

    async def is_withdrawn(self) -> bool:
        """Whether the page has cancelled the request. No event reports that, but Chromium forgets the id."""
        return _is_withdrawn(await self._send("getResponseBody"))

    async def _send(self, command: str, **params: object) -> dict[str, Any] | Error:
        """Sends a command, and returns an error instead of raising it: a request can vanish at any moment."""
        try:
            return await self.cdp.send(f"Fetch.{command}", {"requestId": self.id, **params})
        except Error as error:
            return error


def _is_withdrawn(reply: dict[str, Any] | Error) -> bool:
    return isinstance(reply, Error) and "Invalid InterceptionId" in reply.message
