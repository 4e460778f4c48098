"""The secrets of `notify` and `mailbox`. Only workers have them: they never enter Temporal or a browser."""

from functools import partial

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.site import Site
from deskhand.runs.emails import reads_email
from deskhand.runs.jobs import Audience
from deskhand.storage.secrets import Vault, variable_for


def worker_secret(settings: Settings, site: str, name: str, key: str) -> str:
    """Returns the secret that `key` names in the site's files, or raises."""
    if value := Vault(settings).find(site, name):
        return value
    raise DeskhandError(
        Code.MISSING_SECRET,
        f'The "{key}" of the site "{site}" needs the secret {name} on the worker. Set '
        f"{variable_for(site, name)} there, or add the file {site}/{name} under its DESKHAND_SECRETS_DIR.",
    )


def mailbox_credentials(settings: Settings, site: Site) -> tuple[str, str]:
    """Returns the username and the password of the site's mailbox."""
    mailbox, secret = site.mailbox, partial(worker_secret, settings, site.name, key="mailbox")
    assert mailbox
    username = secret(mailbox.username_secret) if mailbox.username_secret else mailbox.username
    return username, secret(mailbox.password_secret)


def require_worker_secrets(settings: Settings, plan: Plan, *, notifies: bool) -> None:
    """Refuses a run at its start, rather than let it wait for a person whom no message can reach."""
    if reads_email(plan):
        if not plan.site.mailbox:
            message = f'An ask step has "email", so {plan.site.name}/site.yaml needs a "mailbox".'
            raise DeskhandError(Code.INVALID_PLAYBOOK, message)
        mailbox_credentials(settings, plan.site)
    for recipient in Audience.of(plan).recipients if notifies else ():
        worker_secret(settings, plan.site.name, recipient.secret, "notify")
