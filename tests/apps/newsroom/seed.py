from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection
from wagtail.models import Page, Site

from .models import Article


def seed():
    call_command("migrate", verbosity=0)
    editor = User.objects.create_superuser("admin", password="correct-horse-7")
    welcome = Site.objects.get().root_page
    home = Page.get_first_root_node().add_child(instance=Article(title="Newsroom"))
    Site.objects.update(root_page=home, hostname="127.0.0.1")
    welcome.delete()
    for number in range(1, 13):
        article = Article(title=f"Article {number:02}", body=f"<p>Story number {number}.</p>")
        home.add_child(instance=article).save_revision(editor).publish()
    connection.close()
