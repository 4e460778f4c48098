# yaml-language-server: $schema=../../../docs/schema/playbook.json
description: List the orders with their due dates and whether they are paid, from every page of the list
directives:
  - List the orders
steps:
  - open: /admin/order/list
  - read_table: [Number, Status, Due_date, Paid]
    next: Next
    as: orders
may_write: []
