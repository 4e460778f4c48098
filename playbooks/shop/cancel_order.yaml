# yaml-language-server: $schema=../../docs/schema/playbook.json
description: Cancel an order and note why
directives:
  - Cancel order ${order}
  - Cancel order ${order} because ${reason}
params:
  order: {type: text, pattern: '\d+'}
  reason: {type: text, default: Customer request}
steps:
  - open: /admin/shop/order/?q=${order}
  - read: Status
    in_row: {Number: "${order}"}
    as: status
  - when: {value: "${status}", is: Shipped}
    steps: [{finish: already_shipped}]
  - click: ${order}
  - select: Status
    option: Cancelled
  - fill: Note
    with: ${reason}
  - click: Save
    expect: was changed successfully
may_write:
  - request: POST /admin/shop/order/*/change/
    carrying: {number: "${order}"}
done_when:
  - open: /admin/shop/order/?q=${order}
  - expect: Cancelled
    in_row: {Number: "${order}", Status: Cancelled}
