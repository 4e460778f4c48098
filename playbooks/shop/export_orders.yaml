# yaml-language-server: $schema=../../docs/schema/playbook.json
description: Download every order with a status as a CSV file
directives:
  - Export the ${status} orders as CSV
params:
  status: {type: choice, choices: [open, shipped, cancelled]}
steps:
  - open: /admin/shop/order/?status__exact=${status}
  - when: {visible: 0 orders}
    steps: [{finish: no_orders}]
  - check: Select all objects on this page for an action
  - when: {visible: Select all}  # There are more pages. The link's name has their count in it.
    steps: [{click: {css: .actions .question a}}]
  - select: Action
    option: Export as csv
  - download: Go
    file: ${status}-orders-${date.today}.csv
may_write:
  - request: POST /admin/shop/order/  # Every action posts here, Delete too.
    carrying: {action: export_as_csv}
