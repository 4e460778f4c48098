# yaml-language-server: $schema=../../docs/schema/playbook.json
description: Refund an amount on an order
directives:
  - Refund ${amount} on order ${order}
  - Refund ${amount} on order ${order} because ${reason}
params:
  order: {type: text, pattern: '\d+'}
  amount: {type: number, min: 0.01}
  reason: {type: text, default: Customer request}
steps:
  - open: /admin/shop/refund/add/
  - select: Order
    option: Order ${order}
    as: order_id
  - fill: Amount
    with: ${amount}
  - fill: Reason
    with: ${reason} (${run.id})  # The run's id tells this refund from an earlier one.
  - click: Save
    expect: was added successfully
may_write:
  - request: POST /admin/shop/refund/add/
    carrying: {order: "${order_id}", amount: "${amount}"}
done_when:
  - open: /admin/shop/refund/?q=${run.id}
  - expect: Order ${order}
    in_row: {Reason: "${reason} (${run.id})", Order: "Order ${order}"}
