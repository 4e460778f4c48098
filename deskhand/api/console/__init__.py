"""The console: a web page for starting, following and approving runs, which uses the HTTP API."""

from fastapi import APIRouter

from deskhand.api.console import assets, routes

router = APIRouter()
router.include_router(assets.router)
router.include_router(routes.router)
