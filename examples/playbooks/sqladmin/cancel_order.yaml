# yaml-language-server: $schema=../../../docs/schema/playbook.json
description: Cancel an order with the list's bulk action
directives:
  - Cancel order ${order}
params:
  order: {type: text, pattern: '\d+'}
steps:
  - open: /admin/order/list?search=${order}
  - click: View
    in_row: {Number: "${order}"}
  - read: Id  # The request names the order by this, and not by its number.
    as: id
  - open: /admin/order/list?search=${order}
  - check: Select item
    in_row: {Number: "${order}"}
  - click: Actions
  - click: Cancel orders
  - click: "Yes"
    in_dialog: true
may_write:
  - request: GET /admin/order/action/cancel
    carrying: {pks: "${id}"}
done_when:
  - open: /admin/order/list?search=${order}
  - expect: cancelled
    in_row: {Number: "${order}", Status: cancelled}
skip_if_done: true
