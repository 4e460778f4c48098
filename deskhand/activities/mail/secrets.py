"""The secrets of `notify` and `mailbox`. Only workers have them: they never enter Temporal or a browser."""

from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.playbooks.playbook import Plan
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


def require_worker_secrets(settings: Settings, plan: Plan) -> None:
    """Refuses a run at its start, rather than let it wait for a person whom no message can reach."""
    for recipient in Audience.of(plan).recipients:
        worker_secret(settings, plan.site.name, recipient.secret, "notify")
