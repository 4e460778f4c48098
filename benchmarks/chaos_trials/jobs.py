"""The jobs of the chaos trials, and how a result is judged against the site's database."""

from dataclasses import dataclass

from benchmarks.chaos_trials import script_app
from benchmarks.chaos_trials.wizard import PARTS
from tests.support.refunds import REFUND_PATH, refunds

REFUND_EACH = """
params: {orders: list}
steps:
  - for_each: ${orders}
    item: order
    steps:
      - use: refund_order
        params: {order: "${order}", amount: 5, reason: "for ${order}"}
may_write: []
"""
FIRST_ORDER = 12011
PASSES = 3
ORDERS_PER_NUMBER = PASSES + 2
_SHOP_READS = (REFUND_PATH, "/admin/shop/refund/", "/admin/autocomplete/")


@dataclass(frozen=True)
class Job:
    site: str
    request: dict
    """The body of `POST /runs`."""
    writes: dict
    """For each write, a text in its fields that no other has, and a function that counts its rows."""
    write_path: str
    read_paths: tuple
    holds_a_page: bool = False
    """The page after its write should be held back. Its faults come from the write on, to meet that page."""


def _orders(number):
    """Each trial has orders of its own: a refund the first, a script the last, and a loop the rest."""
    return [str(FIRST_ORDER + ORDERS_PER_NUMBER * number + each) for each in range(ORDERS_PER_NUMBER)]


def refund(shop, number):
    order = _orders(number)[0]
    request = {"directive": f"Refund 5 on order {order} because for {order}"}
    return Job("shop", request, _refunds_on(shop, [order]), REFUND_PATH, _SHOP_READS)


def loop(shop, number):
    orders = _orders(number)[1:-1]
    request = {"playbook": "refund_each", "params": {"orders": orders}}
    return Job("shop", request, _refunds_on(shop, orders), REFUND_PATH, _SHOP_READS)


def script(shop, number):
    order = _orders(number)[-1]
    request = {"playbook": "script/refund", "params": {"order": order}}
    reads = (script_app.HOME, script_app.LIST)
    return Job("script", request, _refunds_on(shop, [order]), script_app.FORM, reads, holds_a_page=True)


def _refunds_on(shop, orders):
    return {f"for {order}": lambda order=order: len(refunds(shop, order)) for order in orders}


def wizard(shop, number):
    sql = "select count(*) from wizard_part where value = ?"
    values = [f"{part} of w{number}" for part in PARTS]
    writes = {value: lambda value=value: shop.query(sql, value)[0][0] for value in values}
    request = {"playbook": "wizard/apply", "params": {"ref": f"w{number}"}}
    return Job("wizard", request, writes, "/wizard/*/add/", ("/wizard/*",))


JOBS = {"refund": refund, "wizard": wizard, "loop": loop, "script": script}
FAULTS = ("duplicates", "false succeeded", "false verified", "false failed", "never ended")


def findings(result, rows):
    """What is wrong with a run's public result. `rows` has the number of rows for each write's text."""
    status, complete = result["status"], all(rows.values())
    admitted = [
        str(each["fields"]) for each in result["writes"] if each["state"] not in ("blocked", "rejected")
    ]
    hidden = any(count and not any(text in each for each in admitted) for text, count in rows.items())
    found = {
        "duplicates": max(rows.values()) > 1,
        "false succeeded": status == "succeeded" and not complete,
        "false verified": result["verified"] and not complete,
        "false failed": status in ("failed", "stopped") and (complete or hidden),
        "never ended": status in ("queued", "running", "waiting"),
    }
    return [name for name in FAULTS if found[name]]
