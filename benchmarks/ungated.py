"""A worker with the gate and the ledger cut out, so that their cost can be measured. It is not safe."""

import asyncio
import sys

from playwright.async_api import Browser, CDPSession

from deskhand.cli.logs import set_up_logging
from deskhand.runs.attempts import Attempts
from deskhand.runs.reports import StepReport
from tests.support.worker import work

send, new_context = CDPSession.send, Browser.new_context


async def send_but_never_intercept(self, method, params=None):
    return {} if method == "Fetch.enable" else await send(self, method, params)


async def new_context_with_no_proxy(self, *, proxy, **options):
    return await new_context(self, **options)


async def no_drain(*_, **__):
    return StepReport()


CDPSession.send, Browser.new_context = send_but_never_intercept, new_context_with_no_proxy
Attempts.drain = no_drain
set_up_logging(quiet=True)
asyncio.run(work(*sys.argv[1:]))
