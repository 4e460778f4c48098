# yaml-language-server: $schema=../../../docs/schema/playbook.json
description: Move an order's due date
directives:
  - Set the due date of order ${order} to ${due}
params:
  order: {type: text, pattern: '\d+'}
  due: date
steps:
  - open: /admin/order/list?search=${order}
  - click: Edit
    in_row: {Number: "${order}"}
  - fill: Due date
    with: ${due}
  - click: Save
may_write:
  - request: POST /admin/order/edit/*
    carrying: {number: "${order}", due_date: "${due}"}
done_when:
  - open: /admin/order/list?search=${order}
  - expect: ${due}
    in_row: {Number: "${order}", due_date: "${due}"}
skip_if_done: true
