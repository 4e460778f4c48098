"""Opens an S3 bucket with retries that outlast a short outage, and names the store's exceptions."""

import os
from datetime import timedelta

from obstore.exceptions import BaseError, GenericError
from obstore.store import ObjectStore, from_url

StoreFailure = GenericError
"""What a call to the store raises once its retries are spent. A write that raised it may have landed."""
STORE_TROUBLE = (BaseError, OSError)
"""Every failure of the store: spent retries, a refused request, or a full disk."""

_RETRY_TIMEOUT = timedelta(seconds=25)
"""This is shorter than an activity's timeout for a store call, after which Temporal retries."""
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")


def open_bucket(url: str) -> ObjectStore:
    uses_http = any(os.environ.get(name, "").startswith("http://") for name in _ENDPOINTS)
    return from_url(
        url,
        client_options={"allow_http": True} if uses_http else None,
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


def store_advice(failure: BaseException) -> str:
    """Return the error message for a store that cannot be used."""
    cause = str(failure).partition("\n")[0][:300]
    return f"The store cannot be used: {cause}. Check DESKHAND_STORE and the AWS_* settings."
