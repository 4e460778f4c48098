"""The activity that sends a webhook, signed as in Standard Webhooks, to an allowed address."""

import asyncio
import base64
import socket
from datetime import UTC, datetime
from http import HTTPStatus

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from deskhand.activities.failures import final_errors
from deskhand.core.base_model import Model
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.results import Result
from deskhand.core.settings import Settings
from deskhand.guardrails.origins import address_refusal, endpoint_of, origin_of
from deskhand.storage.secrets import Vault

ANSWER_SECONDS = 15


class Delivery(Model):
    id: str
    """The same in every attempt, so that a receiver can recognize a duplicate."""
    url: str
    result: Result


def signing_secret(settings: Settings) -> str:
    """Returns the configured webhook secret, or else one derived from the seal key."""
    if settings.webhook_secret:
        return settings.webhook_secret.get_secret_value()
    return f"whsec_{base64.b64encode(Vault(settings).fingerprint('webhooks').encode()).decode()}"


def is_listed(url: str, settings: Settings) -> bool:
    """Whether the URL's origin is in DESKHAND_LISTED_ORIGINS."""
    return origin_of(url) in {origin_of(each) for each in settings.listed_origins.split(",")} - {""}


async def allowed_addresses(url: str, settings: Settings, *, ask_dns: bool = True) -> list[str]:
    """Resolves a remote caller's URL to its allowed IP addresses. Raises OSError for an unknown host."""
    host, port = endpoint_of(url)
    name = "localhost" if host.endswith(".localhost") else host
    flags = 0 if ask_dns or name == "localhost" else socket.AI_NUMERICHOST
    try:
        found = await asyncio.get_running_loop().getaddrinfo(name, port, type=socket.SOCK_STREAM, flags=flags)
    except UnicodeError:
        raise DeskhandError(Code.INVALID_INPUT, f'"{host[:100]}" is not the name of a host.') from None
    listed = is_listed(url, settings)
    refusals = {str(each[4][0]): address_refusal(str(each[4][0]), listed=listed) for each in found}
    if allowed := [address for address, refusal in refusals.items() if not refusal]:
        return allowed
    why, _, way_out = str(next(iter(refusals.values()))).partition(". To allow it")
    advice = f" The operator can add {origin_of(url)} to DESKHAND_LISTED_ORIGINS." if way_out else ""
    raise DeskhandError(Code.ORIGIN_BLOCKED, f"{origin_of(url)} is not allowed: {why}.{advice}")


class Webhooks:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @activity.defn
    @final_errors
    async def deliver_webhook(self, delivery: Delivery) -> int:
        """Returns the receiver's HTTP status. Temporal retries a failure that may be temporary."""
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                status = await self._post(delivery)
        except OSError as error:
            raise _not_delivered(f"{origin_of(delivery.url)} gave no answer ({error!r}).") from None
        if not 200 <= status < 300:
            raise _not_delivered(
                f"{origin_of(delivery.url)} answered {status}.", final=status == HTTPStatus.GONE
            )
        return status

    async def _post(self, delivery: Delivery) -> int:
        import httpx
        from standardwebhooks.webhooks import Webhook

        try:
            url = httpx.URL(delivery.url)
        except httpx.InvalidURL:
            raise DeskhandError(Code.INVALID_INPUT, "The webhook is not a URL.") from None
        addresses = await allowed_addresses(delivery.url, self._settings)
        body, now = delivery.result.model_dump_json(), datetime.now(UTC)
        headers = {
            "host": url.netloc.decode(),
            "content-type": "application/json",
            "user-agent": "Deskhand",
            "webhook-id": delivery.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(signing_secret(self._settings)).sign(delivery.id, now, body),
        }
        # Connecting to the checked IP address keeps DNS from redirecting the request meanwhile.
        named, why = {"sni_hostname": url.raw_host.decode()}, ""
        transport = await asyncio.to_thread(httpx.AsyncHTTPTransport)  # It loads the certificates.
        async with httpx.AsyncClient(transport=transport, timeout=httpx.Timeout(None, connect=4)) as http:
            for address in addresses:
                pinned = url.copy_with(host=address, port=endpoint_of(delivery.url)[1])
                try:
                    async with http.stream(
                        "POST", pinned, content=body, headers=headers, extensions=named
                    ) as answer:
                        return answer.status_code
                except httpx.TransportError as error:
                    why = str(error) or type(error).__name__
        raise ConnectionError(why)


def _not_delivered(message: str, *, final: bool = False) -> ApplicationError:
    benign = ApplicationErrorCategory.BENIGN
    return ApplicationError(message, type="not_delivered", non_retryable=final, category=benign)
