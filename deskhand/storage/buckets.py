"""Opens an S3 bucket with retries that outlast a short outage, and names the store's exceptions."""

import asyncio
import os
import time
import uuid
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, GenericError
from obstore.store import ObjectStore, from_url

if TYPE_CHECKING:
    from obstore.store import ClientConfig

StoreFailure = GenericError
"""What a call to the store raises once its retries are spent. A write that raised it may have landed."""
STORE_TROUBLE = (BaseError, OSError)
"""Every failure of the store: spent retries, a refused request, or a full disk."""

_RETRY_TIMEOUT = timedelta(seconds=25)
"""This is shorter than an activity's timeout for a store call, after which Temporal retries."""
_LONGEST_SILENCE = timedelta(seconds=30)
_CONFLICT_PAUSE_SECONDS = 0.05
_CLAIM = "claim"
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")


def open_bucket(url: str) -> ObjectStore:
    uses_http = any(os.environ.get(name, "").startswith("http://") for name in _ENDPOINTS)
    # `timeout` runs until the body has ended, and cannot be turned off. Only silence should end a download.
    options: ClientConfig = {"timeout": timedelta(days=1), "read_timeout": _LONGEST_SILENCE}
    if uses_http:
        options["allow_http"] = True
    return from_url(
        url,
        client_options=options,
        # The default gives up after ten tries, which can be in five seconds, or sleeps long past an outage.
        retry_config={
            "max_retries": 1000,
            "retry_timeout": _RETRY_TIMEOUT,
            "backoff": {
                "init_backoff": timedelta(seconds=0.1),
                "max_backoff": timedelta(seconds=1),
                "base": 2,
            },
        },
    )


async def create_in_bucket(bucket: ObjectStore, key: str, content: bytes) -> bool:
    """Puts an object only where there is none, and returns whether the object there is this call's.

    A conflict alone does not tell. S3 reports one while another put is under way that may yet fail, and a
    retried put meets its own first try. So the object's metadata says which call made it.
    """
    claim, deadline = uuid.uuid4().hex, time.monotonic() + _RETRY_TIMEOUT.total_seconds()
    while time.monotonic() < deadline:
        with suppress(AlreadyExistsError):
            await obstore.put_async(bucket, key, content, mode="create", attributes={_CLAIM: claim})
            return True
        with suppress(FileNotFoundError):
            found = await obstore.get_async(bucket, key, options={"head": True})
            return found.attributes.get(_CLAIM) == claim
        await asyncio.sleep(_CONFLICT_PAUSE_SECONDS)
    raise StoreFailure(f"The bucket keeps reporting a conflict at {key}, where it has no object.")


def store_advice(failure: BaseException) -> str:
    """Return the error message for a store that cannot be used."""
    cause = str(failure).partition("\n")[0][:300]
    return f"The store cannot be used: {cause}. Check DESKHAND_STORE and the AWS_* settings."
