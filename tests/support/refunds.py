"""Refunds on the demo shop, which leave two rows if they are sent twice."""

import re

from tests.support.rig import example

REFUND_PATH = "/admin/shop/refund/add/"


def refunds(shop, order):
    sql = "select amount from shop_refund join shop_order o on o.id = order_id where o.number = ?"
    return [amount for (amount,) in shop.query(sql, order)]


def refund_playbook(*, done_when=True, seconds=None, approve=None, more=""):
    """The example, with its proof left out or shortened, an approval rule, or more steps."""
    steps, _, proof = example("refund_order").partition("done_when:\n")
    steps = steps.replace("may_write:", f"{more}may_write:") + (
        f"    approve: {approve}\n" if approve else ""
    )
    if seconds:
        proof = re.sub(r"(  - expect: .*\n)", rf"\1    timeout: {seconds}s\n", proof)
    return steps + (f"done_when:\n{proof}" if done_when else "")


def states(result):
    return [write.state for write in result.writes]
