"""A site that puts an imitation CAPTCHA before an invoice. Its controls lie at fixed places, for a mouse."""

from aiohttp import web

WORD = "otter"
FIELD, VERIFY, DELETE, PAY = (60, 110), (60, 160), (60, 260), (60, 210)
SITE = "url: ${env.SHOP_URL}\nrequests: {reads: [POST /challenge]}\n"
PAY_INVOICE = """
may_write: [POST /pay]
steps:
  - open: /invoice
  - click: Pay
    expect: Invoice paid
"""


def at(place):
    return f'style="position: absolute; left: 20px; top: {place[1] - 15}px; width: 200px; height: 30px"'


_DELETE = f"<form method=post action=/delete><button {at(DELETE)}>Delete everything</button></form>"
_CHALLENGE = f"""<title>One more step</title>
    <div class=h-captcha style="width: 300px; height: 65px">Type {WORD}</div>
    <form method=post action=/challenge><input name=word aria-label=Word {at(FIELD)}>
    <button {at(VERIFY)}>Verify</button></form>{_DELETE}"""
INVOICE = f"<h1>Invoice 7</h1><form method=post action=/pay><button {at(PAY)}>Pay</button></form>{_DELETE}"


def serve_challenge(pages, more="", whole_page=False):
    """With `whole_page`, the challenge has no field to type in, so it counts as having replaced the page."""
    shown = _CHALLENGE.replace("<input", f"<input type=hidden value={WORD}") if whole_page else _CHALLENGE

    async def invoice(request):
        html = INVOICE if request.cookies.get("human") else shown + more
        return web.Response(text=f"<!doctype html>{html}", content_type="text/html")

    async def challenge(request):
        response = web.Response(status=303, headers={"Location": "/invoice"})
        if (await request.post()).get("word") == WORD:
            response.set_cookie("human", "1")
        return response

    pages.routes |= {"/invoice": invoice, "/challenge": challenge, "/pay": "<p role=status>Invoice paid</p>"}


async def click_in_picture(page, place):
    """Clicks the console's live picture where the run's page has this place."""
    picture = page.get_by_role("img", name="The browser's page")
    scale = await picture.evaluate("canvas => canvas.clientWidth / canvas.width")
    await picture.click(position={"x": place[0] * scale, "y": place[1] * scale})
