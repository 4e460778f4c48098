"""The `Site` type: the contents of a `site.yaml`, with `${env.*}` already filled in."""

import re

from pydantic import Field

from deskhand.core.base_model import Model
from deskhand.playbooks.limits import Guardrails
from deskhand.playbooks.notifications import Recipient
from deskhand.playbooks.steps import Approval, Step, Target

POOL_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
POOL_RULE = "a name of up to 40 lower-case letters, digits, - and _"
RATE = r"^([1-9][0-9]{0,5}) *(?:/|per ) *(s|sec|second|m|min|minute|h|hour|d|day)$"


class RequestPattern(Model):
    """A pattern such as `POST /orders/*/refund`.

    A `*` matches within one path segment. At the end, it matches all the rest.
    """

    method: str
    """Upper case; `WS` for a WebSocket frame; `*` for any."""
    url: str
    """A path on any of the site's origins, or a full URL. Query fields in it must be in the request."""
    operation: str | None = None
    body: dict[str, str | tuple[str, ...]] = {}
    """Fields of the body or the query that must have these values. Nested JSON is named `a.b`.

    A tuple gives the values of a field that occurs several times, in their order.
    """
    only: tuple[str, ...] | None = None
    """The fields that the request may have besides those of `body`. A `*` in a name matches any text."""
    exactly: tuple[str, ...] | None = Field(default=None, exclude_if=lambda names: names is None)
    """Like `only`, but the request must also have each of these fields."""
    script_only: bool = Field(default=False, exclude_if=lambda flag: not flag)
    """Only a script's request matches, and never the submission of a form."""


class RequestRules(Model):
    reads: tuple[RequestPattern, ...] = ()
    noise: tuple[RequestPattern, ...] = ()
    writes: tuple[RequestPattern, ...] = ()


class ApprovalRule(Model):
    request: RequestPattern
    approval: Approval = Approval()


class HttpLogin(Model):
    username: str
    password: str


class Login(Model):
    steps: tuple[Step, ...] = ()
    signed_in_when: str | None = None
    http: HttpLogin | None = None

    @property
    def uses_pages(self) -> bool:
        """Whether signing in happens on the site's pages, by the login steps or by a person."""
        return bool(self.steps or (self.signed_in_when and not self.http))


class Tls(Model):
    """The site's CA certificate, and a client certificate with its key. Each resolves to PEM text."""

    ca: str | None = None
    certificate: str | None = None
    key: str | None = None


class Upstream(Model):
    """An HTTP proxy that all of the site's traffic goes through."""

    server: str
    username: str | None = None
    password: str | None = None


class Mailbox(Model):
    """An IMAP folder to which the site sends its codes. Secrets go by name, so no browser gets them."""

    host: str
    port: int
    implicit_tls: bool
    """If false, STARTTLS is required, unless the host is this machine."""
    username: str = ""
    username_secret: str | None = None
    password_secret: str
    folder: str = "INBOX"


class Dismissal(Model):
    """A pop-up to close: when the text `when` is visible, `click` is clicked."""

    when: str
    click: Target


class Site(Model):
    name: str
    url: str
    origins: tuple[str, ...] = ()
    """The site's origins other than that of `url`, each as `scheme://host[:port]`."""
    unlisted: tuple[str, ...] = ()
    """The origins that only a remote caller has named. They may not resolve to a private address."""
    login: Login | None = None
    rejected_when: tuple[str, ...] = ()
    rejected_elements: tuple[str, ...] = Field(default=(), exclude_if=lambda selectors: not selectors)
    """The CSS selectors that `rejected_when` lists. An empty list is not serialised, to keep digests."""
    requests: RequestRules = RequestRules()
    approve: tuple[ApprovalRule, ...] = ()
    dismiss: tuple[Dismissal, ...] = ()
    locale: str | None = None
    encoding: str | None = None
    """The encoding of values in addresses and in `request` forms. None means that of the site's pages."""
    timezone: str | None = None
    sessions: int | None = None
    pool: str | None = None
    """The pool of workers that run this site's browsers."""
    rate: float | None = None
    """The most runs that begin in a second."""
    tls: Tls | None = None
    proxy: Upstream | None = None
    guardrails: Guardrails = Guardrails()
    mailbox: Mailbox | None = None
    notify: tuple[Recipient, ...] = ()


PUBLIC_WEB = Site(name="public-web", url="https://public-web.invalid")
"""Stands for no site, in a job that browses public pages. Its address is never opened."""
