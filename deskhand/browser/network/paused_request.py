"""A request that Chromium has paused, and the commands that let it go on (the CDP `Fetch` domain)."""

import base64
from dataclasses import dataclass
from typing import Any

from playwright.async_api import CDPSession, Error

from deskhand.guardrails.requests.classification import LABELS, BrowserRequest, Kind

_KINDS: dict[str, Kind] = {"Document": "page", "Ping": "beacon"}
_UPLOAD_HEADERS = ("upload-length", "upload-offset", "content-range", "x-file-name")


@dataclass(frozen=True)
class PausedRequest:
    cdp: CDPSession
    event: dict[str, Any]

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
    def preflight_method(self) -> str:
        """For a CORS preflight, the method of the request that it asks leave for."""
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
        return BrowserRequest(sent["method"].upper(), sent["url"], kind, content_type, body, labels, has_file)

    def _request_header(self, name: str) -> str:
        headers = self.event["request"]["headers"]
        return next((value for key, value in headers.items() if key.lower() == name), "")

    def response_header(self, name: str) -> str:
        headers = self.event.get("responseHeaders", ())
        return next((each["value"] for each in headers if each["name"].lower() == name), "")

    async def proceed(self, *, pause_at_response: bool = False) -> bool:
        """False if the page had already withdrawn the request."""
        options = {"interceptResponse": True} if pause_at_response else {}
        return not _is_withdrawn(await self._send("continueRequest", **options))

    async def proceed_with_header(self, name: str, value: str) -> None:
        headers = [*self.event["responseHeaders"], {"name": name, "value": value}]
        body = await self.response_body()
        if body is None:
            await self.abort()
            return
        # Chromium acts on a changed security header only if the whole response is replaced.
        encoded = base64.b64encode(body).decode()
        await self._send("fulfillRequest", responseCode=self.status, responseHeaders=headers, body=encoded)

    async def abort(self) -> None:
        # Any other reason would replace the page that is showing with an error page.
        await self._send("failRequest", errorReason="Aborted")

    async def answer_empty(self) -> None:
        """A 204 that passes any CORS check, so that the page does not try again."""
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
        """No event tells of a cancelled request, but Chromium forgets its id."""
        return _is_withdrawn(await self._send("getResponseBody"))

    async def _send(self, command: str, **params: object) -> dict[str, Any] | Error:
        """A request can vanish at any moment, with its page or its browser, so an error is a reply."""
        try:
            return await self.cdp.send(f"Fetch.{command}", {"requestId": self.id, **params})
        except Error as error:
            return error


def _is_withdrawn(reply: dict[str, Any] | Error) -> bool:
    return isinstance(reply, Error) and "Invalid InterceptionId" in reply.message
