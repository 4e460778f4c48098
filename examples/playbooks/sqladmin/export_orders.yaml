# yaml-language-server: $schema=../../../docs/schema/playbook.json
description: Download all orders as a CSV file
directives:
  - Export the orders as CSV
steps:
  - open: /admin/order/list
  - click: Export
  - download: CSV
    file: orders-${date.today}.csv
may_write: []
