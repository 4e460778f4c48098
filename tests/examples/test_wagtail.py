import re
from pathlib import Path

import pytest

from deskhand.core.errors import Code
from tests.support.apps import Wagtail

pytestmark = pytest.mark.integration

PIXEL = bytes.fromhex("47494638396101000100800000ff00000000002c00000000010001000002024401003b")


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with Wagtail(tmp_path_factory.mktemp("wagtail")) as app:
        yield app


@pytest.fixture
def site(example, app):
    return example("examples/playbooks/wagtail", app)


def published(app, title):
    """The paragraphs that the site shows, or None."""
    live = "select body from cms_article join wagtailcore_page on id = page_ptr_id where live and title = ?"
    return next((re.findall(r"<p\b.*?>(.*?)</p>", body) for (body,) in app.query(live, title)), None)


def stored(app, table, title):
    media = Path(app.database).parent / "media"
    return [
        (media / file).read_bytes()
        for (file,) in app.query(f"select file from {table} where title = ?", title)
    ]


async def test_an_autosave_does_not_stand_in_for_publishing(site, app):
    # The editor notices changes only a while after it has loaded, so this types until one is saved.
    drafts = "".join(
        f"  - {{when: {{visible: Saved}}, steps: [expect: Saved], else: [{{fill: Body, with: Draft {n}}}]}}\n"
        for n in range(8)
    )
    site.edit("publish_article", r"(?=  - fill: Body)", drafts)
    result = await site.do("Publish Article 06 saying Later")
    assert [("action-publish" in write.fields) for write in result.writes if write.http_status][-2:] == [
        False,
        True,
    ]
    assert published(app, "Article 06") == ["Later"]


async def test_publish_article_fails_on_background_posts_until_the_printed_lines_are_added(site, app):
    site.edit("site", r"requests:\n(  .*\n)+", "")
    refused = await site.run("Publish Article 05 saying News")
    assert refused.error.code == Code.WRITE_BLOCKED
    assert published(app, "Article 05") == ["Story number 5."]
    # The ping gains a field once the page is edited, so the printed address is listed without its fields.
    (line,) = re.findall(r"reads:\n +- .*?(POST /admin/editing-sessions/[^,\n]*)", refused.error.message)
    site.edit("site", r"\Z", f"requests:\n  reads:\n    - {line}\n")
    result = await site.do(
        None, playbook="publish_article", params={"title": "Article 05", "text": "One\nTwo"}
    )
    assert result.verified
    assert published(app, "Article 05") == ["One", "Two"]


async def test_unpublish_article(site, app):
    app.query("update wagtailcore_page set has_unpublished_changes = 1 where title = 'Article 04'")
    assert (await site.do("Unpublish Article 04")).verified
    assert published(app, "Article 04") is None


async def test_upload_image(site, app, tmp_path):
    (tmp_path / "dot.gif").write_bytes(PIXEL)
    assert (await site.do(f'Upload the image "{tmp_path}/dot.gif" as Red dot')).verified
    assert stored(app, "wagtailimages_image", "Red dot") == [PIXEL]


async def test_upload_document(site, app, tmp_path):
    (tmp_path / "terms.txt").write_text("Pay in 30 days.")
    assert (await site.do(f'Upload the document "{tmp_path}/terms.txt" as Terms of sale')).verified
    assert stored(app, "wagtaildocs_document", "Terms of sale") == [b"Pay in 30 days."]


async def test_list_articles(site, app):
    rows = (await site.do("List the articles")).data["articles"]
    articles = "select title, live from wagtailcore_page where depth = 3 order by title"
    assert sorted((row["Title"], "live" in row["Status"].lower()) for row in rows) == app.query(articles)
