"""Opens one page for `deskhand look`, with every write blocked."""

from collections.abc import Mapping
from contextlib import aclosing

from deskhand.authoring.workbench.browser import AskPerson, AuthorBrowser
from deskhand.authoring.workbench.page_report import page_report
from deskhand.authoring.workbench.replies import Reply
from deskhand.authoring.workbench.requests import RequestBook
from deskhand.browser.agent.page_map import PageMapper
from deskhand.core.errors import Code
from deskhand.core.settings import Settings
from deskhand.guardrails.origins import site_origins
from deskhand.playbooks.site import Site
from deskhand.playbooks.steps import Open
from deskhand.playbooks.templates import literal

_ADVICE = "Without the blocked requests, the page may show too little. To sort them: deskhand try"


async def look_at(
    settings: Settings,
    site: Site,
    url: str,
    credentials: Mapping[str, str],
    ask: AskPerson | None,
    *,
    whole: bool = False,
) -> Reply:
    book, step = RequestBook(site_origins(site)), Open(url=literal(url))
    book.may_hold = False
    async with aclosing(await AuthorBrowser.open(settings, site, book, credentials, ask)) as browser:
        *_, failure = await browser.perform(step, {})
        if failure and failure.code == Code.SIGNED_OUT:
            await browser.sign_in()
            *_, failure = await browser.perform(step, {})
        if failure:
            raise failure
        session = browser.session
        text = await PageMapper(session.driver, session.scrubber.text).prose(None if whole else "--all")
        page = await page_report(session, [])
        browser.collect()
    reply = Reply(page=page, text=f"text\n{text}", requests=tuple(book.take_changed()))
    return reply.model_copy(update={"notes": (_ADVICE,) * reply.has_unsorted_requests})
