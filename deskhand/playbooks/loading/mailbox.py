"""Loads a site's `mailbox`, and the `email` of an `ask` step."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from deskhand.playbooks.loading import grammar
from deskhand.playbooks.loading.parts import Fields, checked_url, load_secret_name
from deskhand.playbooks.loading.scope import Scope
from deskhand.playbooks.loading.yaml_nodes import Node
from deskhand.playbooks.site import Mailbox
from deskhand.playbooks.steps import Email
from deskhand.playbooks.values import names

_PORTS = {"imaps": 993, "imap": 143}


def load_mailbox(node: Node, scope: Scope) -> Mailbox:
    fields = node.fields(grammar.MAILBOX, "in mailbox", needs=["server", "username", "password"])
    given = _server(fields["server"], scope) | {"password_secret": load_secret_name(fields["password"])}
    if "${secret." in (user := fields["username"]).text():
        given["username_secret"] = load_secret_name(user)
    else:
        given["username"] = scope.constant(user, user.text())
    if "folder" in fields:
        given["folder"] = scope.constant(fields["folder"], fields["folder"].text())
    return Mailbox.model_validate(given)


def _server(node: Node, scope: Scope) -> dict[str, object]:
    text = scope.constant(node, node.text()).strip()
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"imaps://{text}")
        if url.scheme in _PORTS and url.hostname and "@" not in url.netloc and url.path in ("", "/"):
            port = url.port or _PORTS[url.scheme]
            return {"host": url.hostname, "port": port, "implicit_tls": url.scheme == "imaps"}
    # The text is not quoted back, since it may hold a password.
    raise node.fault('"server" takes an IMAP server such as imaps://imap.example.com, with no password in it')


def load_email(step: Fields, scope: Scope) -> Email:
    """Loads the `email` of an ask step, given all of the step's fields."""
    node = step["email"]
    fields = node.fields(grammar.EMAIL, "in email", needs=["from"])
    if "secret" in step and not step["secret"].flag():
        raise step["secret"].fault("what an email gives is always a secret. Remove this line")
    if "choices" in step:
        raise step["choices"].key_fault('"choices" is for a person. An email takes "pattern"')
    if "pattern" in step and "link" in fields:
        raise step["pattern"].key_fault('"pattern" is for a code. An ask takes a code or a link, not both')
    if not fields["from"].items():
        raise fields["from"].fault('"from" needs the address of the sender')
    return Email(
        senders=tuple(_address(each, scope) for each in fields["from"].items()),
        to=_address(fields["to"], scope) if "to" in fields else None,
        subject=scope.template(fields["subject"]) if "subject" in fields else None,
        link=checked_url(link, scope.template(link).strip()) if (link := fields.get("link")) else None,
    )


def _address(node: Node, scope: Scope) -> str:
    address = scope.template(node).strip()
    if not (names(address) or re.fullmatch(r"[^\s@<>*]+@[^\s@<>*]+", address)):
        raise node.fault(f"{node.label} takes a whole address with no name, such as no-reply@example.com")
    return address
