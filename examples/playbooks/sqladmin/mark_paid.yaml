# yaml-language-server: $schema=../../../docs/schema/playbook.json
description: Mark an order as paid
directives:
  - Mark order ${order} as paid
params:
  order: {type: text, pattern: '\d+'}
steps:
  - open: /admin/order/list?search=${order}
  - click: Edit
    in_row: {Number: "${order}"}
  - check: Paid
  - click: Save
may_write:
  - request: POST /admin/order/edit/*
    carrying: {number: "${order}", paid: y}
done_when:
  - open: /admin/order/list?search=${order}
  - expect: ${order}
    in_row: {Number: "${order}", Paid: "true"}  # The cell shows a tick.
skip_if_done: true
