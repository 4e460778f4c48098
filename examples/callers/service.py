"""A backend that hands cancellations to Deskhand, and learns of their results by webhook.

    DESKHAND_URL=... DESKHAND_API_KEY=... DESKHAND_WEBHOOK_SECRET=... SERVICE_URL=http://127.0.0.1:9000 \
        uvicorn examples.callers.service:app --port 9000

Deskhand needs SERVICE_URL in DESKHAND_LISTED_ORIGINS, since it is a private address.
"""

import os

from fastapi import FastAPI, HTTPException, Request
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from deskhand import Client, Result

app = FastAPI()
deskhand = Client()
signatures = Webhook(os.environ["DESKHAND_WEBHOOK_SECRET"])
statuses: dict[str, str] = {}
"""Stands for the service's own database."""


@app.post("/orders/{number}/cancellation", status_code=202)
async def cancel(number: int) -> None:
    # The key makes it safe for this route's own callers to retry.
    await deskhand.start(
        playbook="shop/cancel_order",
        params={"order": number},
        key=f"cancel-{number}",
        webhook=f"{os.environ['SERVICE_URL']}/deskhand",
    )


@app.get("/orders/{number}/cancellation")
async def cancellation(number: int) -> str:
    return statuses.get(f"cancel-{number}", "unknown")


@app.post("/deskhand", status_code=204)
async def hear(request: Request) -> None:
    try:
        result = Result.model_validate(signatures.verify(await request.body(), dict(request.headers)))
    except (WebhookVerificationError, ValueError):
        raise HTTPException(401) from None
    # Messages can come twice and out of order, so the run itself says how it stands.
    statuses[result.run_id] = (await deskhand.get(result.run_id)).status
