"""A refund that is one request to the test's own pages, for tests that are about something else."""

from aiohttp import web

from tests.support.rig import write_site

_REFUND = """
directives:
  - Refund ${amount} on order ${order}
  - Refund ${amount} on order ${order} because ${reason}
params: {order: text, amount: number, reason: {type: text, default: none}}
steps:
  - open: /
  - request: POST /refund
    form: {order: "${order}", amount: "${amount}", reason: "${reason}"}
may_write:
  - request: POST /refund
    carrying: {order: "${order}"}
"""


def open_till(folder, pages, approve=None, doubted=()):
    """Gives the growing list of the amounts refunded. Those `doubted` land, and are answered with 502."""
    amounts = []

    async def refund(request):
        amounts.append(float((await request.post())["amount"]))
        return web.Response(status=502 if amounts[-1] in doubted else 200, text="Refunded")

    pages.routes |= {"/": "Till", "/refund": refund}
    rule = f"    approve: {approve}\n" if approve else ""
    write_site(folder, "url: ${env.SHOP_URL}", refund_order=_REFUND + rule)
    return amounts
