"""A real session behind the real gate, driven as the agent's activities drive it, but with no Temporal."""

from contextlib import asynccontextmanager

from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.agent_restrictions import AgentRestrictions
from deskhand.guardrails.scrubber import Scrubber
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Open

SECRETS = {"password": "c0rrect-h&rse", "api_key": "sk-Live-0123456789"}


class Seat:
    """`writes` are those that the gate asked about. Under `refusing`, none is released."""

    def __init__(self, session, pages):
        self.session, self.pages = session, pages
        self.writes, self.refusing = [], False

    async def attempt(self, work):
        self.session.reset()
        self.session.begin(self._referee)
        try:
            return await self.session.guarded(work)
        finally:
            await self.session.end()

    async def show(self, html):
        self.pages.routes["/"] = html
        self.session.driver.forget_opened_page()
        await self.attempt(lambda: self.session.perform(Open(url="/")))
        return self.session.driver.page

    async def _referee(self, write):
        self.writes.append(write)
        if self.refusing:
            self.session.interrupt(DeskhandError(Code.WRITE_BLOCKED, "The scope allows no write."))
        return not self.refusing


@asynccontextmanager
async def seated(chromium, pages, **settings):
    session = await Session.open(chromium, Site(name="test", url=pages.url, **settings), Scrubber(SECRETS))
    session.gate.agent_history.restrictions = AgentRestrictions()
    try:
        yield Seat(session, pages)
    finally:
        await session.close()
