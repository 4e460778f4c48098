"""What `deskhand doctor` checks of a site's `notify` and `mailbox`. It connects to nothing."""

from deskhand.activities.mail.notifications import sender_for
from deskhand.activities.mail.secrets import mailbox_credentials
from deskhand.core.settings import Settings
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.site import Site


def check_services(settings: Settings, library: Library, site: Site) -> None:
    """Raises if a secret is missing or unusable."""
    if site.mailbox:
        mailbox_credentials(settings, site)
    playbooks = (library.playbook(name) for name in library.playbooks() if name.startswith(f"{site.name}/"))
    recipients = [*site.notify, *(each for playbook in playbooks for each in playbook.notify or ())]
    for secret in dict.fromkeys(each.secret for each in recipients):
        sender_for(settings, site.name, secret)
