"""A store that is reached over the network, and so may be down for a while."""

import os
from datetime import timedelta

from obstore.exceptions import BaseError, GenericError
from obstore.store import ObjectStore, from_url

StoreFailure = GenericError
"""What a call to the store raises once its retries are spent. A write that raised it may have landed."""
STORE_TROUBLE = (BaseError, OSError)
"""That, a refusal, or a full disk."""

_PATIENCE = timedelta(seconds=25)
"""Less than an activity's time for a call to the store, after which Temporal tries again."""
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")


def open_bucket(url: str) -> ObjectStore:
    is_plain = any(os.environ.get(name, "").startswith("http://") for name in _ENDPOINTS)
    return from_url(
        url,
        client_options={"allow_http": True} if is_plain else None,
        # The default gives up after ten tries, which can be in five seconds, or sleeps long past an outage.
        retry_config={
            "max_retries": 1000,
            "retry_timeout": _PATIENCE,
            "backoff": {
                "init_backoff": timedelta(seconds=0.1),
                "max_backoff": timedelta(seconds=1),
                "base": 2,
            },
        },
    )


def store_advice(failure: BaseException) -> str:
    cause = str(failure).partition("\n")[0][:300]
    return f"The store cannot be used: {cause}. Check DESKHAND_STORE and the AWS_* settings."
