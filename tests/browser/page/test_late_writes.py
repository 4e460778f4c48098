import asyncio

import pytest
from aiohttp import web

from tests.support.pages import click, fill, perform, seen

pytestmark = pytest.mark.integration

# It autosaves when the server says so, and tells the server once that is under way.
EDITOR = """<form method=post action=/publish><button>Publish</button></form><script>
onsubmit = () => fetch('/cue').then(() => {
  fetch('/autosave', {method: 'POST'}).catch(() => {});
  setTimeout(() => fetch('/tried'), 100);
})</script>"""
DONE = "<script>fetch('/next', {method: 'POST'}).then(() => document.body.append('Published'))</script><body>"


@pytest.mark.parametrize("during", ["/publish", "/done"])
async def test_a_page_that_a_form_is_leaving_cannot_write_after_it(gated, pages, during):
    cued, tried = asyncio.Event(), asyncio.Event()

    async def answer(request):
        if request.path == during:
            cued.set()
            await tried.wait()
        elif request.path == "/cue":
            await cued.wait()
        elif request.path == "/tried":
            tried.set()
        if request.path == "/publish":
            raise web.HTTPFound("/done")
        return web.Response(text=DONE, content_type="text/html")

    pages.routes |= dict.fromkeys(("/publish", "/done", "/cue", "/tried"), answer)
    await perform(await gated(EDITOR), click("Publish", checks=seen("Published")))
    assert [write.url.removeprefix(pages.url) for write in gated.asked] == ["/publish", "/next"]


async def test_rich_text_has_reached_the_form_before_the_next_step(gated, pages):
    driver = await gated("""<form method=post action=/save><input type=hidden name=body id=copy value=Old>
        <div contenteditable aria-label=Body id=editor>Old</div><button>Save</button></form><script>
        let timer;
        const store = () => copy.value = editor.textContent;
        editor.oninput = () => (clearTimeout(timer), timer = setTimeout(store, 700));
        </script>""")
    await perform(driver, fill("Body", "New"), click("Save"))
    assert pages.posts == [{"body": "New"}]
