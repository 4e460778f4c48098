# yaml-language-server: $schema=../../docs/schema/playbook.json
description: List the open orders, from every page of the list
directives:
  - List the open orders
steps:
  - open: /admin/shop/order/
  - click: Open
  - read_table: [Number, Customer]
    next: Next  # Where a pager has only numbers, they are followed.
    as: orders
may_write: []
