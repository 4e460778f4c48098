"""The console: a page that works through the HTTP API, and the route for the repairs that it shows."""

from fastapi import APIRouter

from deskhand.api.console import assets

router = APIRouter()
router.include_router(assets.router)
