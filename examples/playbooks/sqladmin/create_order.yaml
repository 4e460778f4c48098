# yaml-language-server: $schema=../../../docs/schema/playbook.json
description: Create an open order for a customer
directives:
  - Create order ${order} of ${total} for ${customer}
params:
  order: {type: text, pattern: '\d+'}
  total: number
  customer: text
steps:
  - open: /admin/order/list
  - click: + New Order
  - select: Customer
    option: ${customer}
  - fill: Number
    with: ${order}
  - select: Status
    option: open
  - fill: Total
    with: ${total}
  - click: Save
may_write:
  - request: POST /admin/order/create
    carrying: {number: "${order}", total: "${total}"}
done_when:
  - open: /admin/order/list?search=${order}
  - expect: ${customer}
    in_row: {Number: "${order}", Customer: "${customer}"}
