# ruff: noqa: E501
import asyncio
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from aiohttp import web
from playwright.async_api import async_playwright

from deskhand.browser.actions import downloads
from deskhand.browser.actions.downloads import safe_name
from deskhand.browser.runtime.chromium import Chromium
from deskhand.core.errors import Code, DeskhandError
from deskhand.playbooks.site import RequestPattern, RequestRules
from deskhand.playbooks.steps import Download, Upload
from tests.support.pages import click, fails, perform, seen, target

pytestmark = pytest.mark.integration

CONTENT = b"%PDF-1.4\n\xff\x00 number,total\n"
CHOOSE = """const input = Object.assign(document.createElement('input'), {type: 'file'});
    input.onchange = () => fetch('/save', {method: 'POST', body: (d = new FormData(), d.set('file', input.files[0]), d)});
    input.click()"""


@pytest.fixture
def receipt(tmp_path):
    path = tmp_path / "O'Neil é.pdf"
    path.write_bytes(CONTENT)
    return lambda name="Receipt": Upload(target=target(name), file=str(path))


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return lambda: list(tmp_path.glob("deskhand-*"))


@pytest.mark.parametrize(
    "control",
    [
        "<label>Receipt <input type=file name=file accept='image/*,.PDF'></label>",
        "<label for=f>Receipt</label><input id=f type=file name=file hidden>",
        "<div><p>Receipt</p><input type=file name=file hidden></div>",
        "<button type=button onclick=f.click()>Receipt</button><input id=f type=file name=file hidden>",
        f'<button type=button onclick="{CHOOSE}">Receipt</button>',
    ],
)
async def test_a_file_reaches_the_site_through_a_field_a_drop_zone_or_a_chooser(
    gated, pages, receipt, control
):
    got = []

    async def save(request):
        if file := (await request.post()).get("file"):
            got.append((file.filename, file.file.read()))
        return web.Response(text="Saved")

    pages.routes["/save"] = save
    form = f"<form method=post action=/save enctype=multipart/form-data>{control}<button>Save</button></form>"
    await perform(await gated(form), receipt(), click("Save"))
    assert got == [("O'Neil é.pdf", CONTENT)]


@pytest.mark.parametrize(
    ("attributes", "code", "words"),
    [
        ("accept=image/*", Code.BAD_VALUE, "takes only image/*"),
        ("onchange=\"this.value = ''\"", Code.ACTION_FAILED, "did not keep"),
        ("onchange=\"note.textContent = 'Too large'\"", Code.ACTION_FAILED, "Too large"),
        ("disabled", Code.ACTION_FAILED, "is disabled"),
    ],
)
async def test_a_file_that_the_page_does_not_take_fails_the_step(show, receipt, attributes, code, words):
    driver = await show(f"<label>Receipt <input type=file {attributes}></label><p id=note class=error></p>")
    with fails(code, words):
        await driver.act(receipt())


async def test_the_expect_beside_an_upload_tells_red_advice_from_a_refusal(show, receipt):
    def saying(script):
        field = f'<label>Receipt <input type=file onchange="{script}"></label>'
        return show(f"{field}<p id=note class=error></p><p id=out></p>")

    step = receipt().model_copy(update={"checks": seen("Uploaded")})
    await perform(await saying("note.textContent = 'Add a caption'; out.textContent = 'Uploaded'"), step)
    with fails(Code.CHECK_FAILED, "Too large"):
        await perform(await saying("note.textContent = 'Too large'"), step)
    with fails(Code.ACTION_FAILED, "is too large"):
        await perform(await saying("note.textContent = `${this.files[0].name} is too large`"), step)


def serving(media_type="text/csv", disposition='attachment; filename="orders.csv"'):
    async def handler(request):
        headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
        return web.Response(body=CONTENT, content_type=media_type, headers=headers)

    return handler


async def fetch(driver, **options):
    name = await driver.act(Download(target=target("Export"), **options))
    [(kept_name, path)] = driver.downloads
    assert kept_name == name
    return name, path.read_bytes()


BLOB = f"window.URL.createObjectURL(new Blob([new Uint8Array({list(CONTENT)})], {{type: 'application/pdf'}}))"
WAYS = {
    "link": "<a href=/file>Export</a>",
    "download attribute": "<a href=/file download>Export</a>",
    "form": "<form method=post action=/file><button>Export</button></form>",
    "new tab": "<a href=/file target=_blank>Export</a>",
    "popup that leads on": "<button onclick=\"window.open('/wait')\">Export</button>",
    "blob": """<button onclick="fetch('/file').then((r) => r.blob()).then((b) => Object.assign(
        document.createElement('a'), {href: window.URL.createObjectURL(b), download: 'orders.csv'}).click())">Export</button>""",
}


@pytest.mark.parametrize("way", WAYS)
async def test_a_download_is_asked_for_once_and_leaves_the_page_as_it_was(gated, pages, temporary, way):
    pages.routes |= {
        "/file": serving(),
        "/wait": "Wait<script>setTimeout(() => location = '/file', 50)</script>",
    }
    driver = await gated(WAYS[way])
    assert await fetch(driver) == ("orders.csv", CONTENT)
    assert pages.gets.count("/file") + len(pages.posts) == 1
    assert len(gated.asked) == (way == "form")
    assert [page.url for page in driver.context.pages] == [f"{pages.url}/"]
    await driver.park()
    assert not temporary()


@pytest.mark.parametrize("way", ["link", "download attribute", "new tab"])
async def test_a_download_that_the_site_lists_as_a_write_passes_the_gate(gated, pages, way):
    pages.routes["/file"] = serving()
    rules = RequestRules(writes=(RequestPattern(method="GET", url="/file"),))
    await fetch(await gated(WAYS[way], requests=rules))
    assert [write.url for write in gated.asked] == [f"{pages.url}/file"]


@pytest.fixture(scope="module")
async def with_pdf_viewer():
    if not (executable := shutil.which("chromium")):
        pytest.skip("only the full Chromium has a PDF viewer")
    async with async_playwright() as playwright:
        browser = await Chromium.launch(playwright, Path(executable))
        yield browser
        await browser.close()


@pytest.mark.parametrize(
    "control",
    [WAYS["link"], WAYS["form"], WAYS["new tab"], f'<button onclick="window.open({BLOB})">Export</button>'],
)
async def test_a_pdf_that_would_open_inline_is_kept(gated, pages, with_pdf_viewer, control):
    pages.routes["/file"] = serving("application/pdf", "inline; filename=invoice.pdf")
    driver = await gated(control, with_pdf_viewer)
    assert await fetch(driver, file="../a/b.pdf") == ("_a_b.pdf", CONTENT)
    assert pages.gets.count("/file") + len(pages.posts) == ("Blob" not in control)
    assert driver.url == f"{pages.url}/"


@pytest.mark.parametrize("way", ["link", "download attribute", "form"])
@pytest.mark.parametrize("length", [{"Content-Length": "90000"}, {}])
async def test_a_download_that_is_cut_off_fails(gated, pages, temporary, way, length):
    begun = asyncio.Event()

    async def cut(request):
        response = web.StreamResponse(headers={"Content-Type": "text/csv", "ETag": '"1"', **length})
        await response.prepare(request)
        await response.write(b"x" * 5000)
        await begun.wait()
        request.transport.close()
        return response

    pages.routes["/file"] = cut
    driver = await gated(WAYS[way])
    driver.page.on("download", lambda _: begun.set())
    with fails(Code.SITE_ERROR, "cut off"):
        await fetch(driver)
    assert not driver.downloads and not temporary()
    assert len(pages.posts) == (way == "form")


@pytest.mark.parametrize("way", ["link", "download attribute"])
@pytest.mark.parametrize("length", [5000, 90000])
async def test_a_download_by_a_get_that_writes_is_asked_for_once(gated, pages, way, length):
    async def file(request):
        response = web.StreamResponse(headers={"Content-Type": "text/csv", "Content-Length": str(length)})
        await response.prepare(request)
        await response.write(b"x" * 5000)
        request.transport.close()
        return response

    pages.routes["/file"] = file
    rules = RequestRules(writes=(RequestPattern(method="GET", url="/file"),))
    driver = await gated(WAYS[way], requests=rules)
    with suppress(DeskhandError):
        await fetch(driver)
    assert (len(driver.downloads), len(gated.asked), pages.gets.count("/file")) == (length == 5000, 1, 1)
    await driver.park()


async def test_a_download_without_end_is_stopped_at_the_limit(gated, pages, monkeypatch):
    async def endless(request):
        response = web.StreamResponse(headers={"Content-Type": "text/csv"})
        await response.prepare(request)
        await response.write(b"x" * 2**21)
        await asyncio.Event().wait()

    monkeypatch.setattr(downloads, "MOST_BYTES", 2**20)
    pages.routes["/file"] = endless
    with fails(Code.LIMIT_EXCEEDED, "larger than 1 MiB"):
        await fetch(await gated(WAYS["link"]))


@pytest.mark.parametrize(
    ("way", "page", "code", "words"),
    [
        ("link", None, Code.SITE_ERROR, "404"),
        ("download attribute", None, Code.SITE_ERROR, "404"),
        ("link", "<p class=error>Select some orders first", Code.CHECK_FAILED, "Select some orders"),
        ("download attribute", "<input type=password>", Code.SITE_ERROR, "web page"),
    ],
)
async def test_a_page_in_place_of_the_file_fails_the_step(gated, pages, way, page, code, words):
    pages.routes["/file"] = page
    with fails(code, words):
        await fetch(await gated(WAYS[way]))


def test_a_name_is_never_a_path():
    names = ["..", "C:\\a\n.csv", "nul.txt", "é" * 300 + ".csv", "Q1 (é).csv"]
    assert list(map(safe_name, names)) == [
        "download",
        "C__a.csv",
        "_nul.txt",
        "é" * 98 + ".csv",
        "Q1 (é).csv",
    ]
