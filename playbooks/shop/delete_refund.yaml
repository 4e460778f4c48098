# yaml-language-server: $schema=../../docs/schema/playbook.json
description: Delete the refund of an order that has just one
directives:
  - Delete the refund on order ${order}
params:
  order: {type: text, pattern: '\d+'}
steps:
  - open: /admin/shop/refund/?q=${order}
  - click: Order ${order}
  - click: Delete
    expect: Order ${order}
  - click: Yes, I'm sure
    expect: was deleted successfully
may_write:
  - POST /admin/shop/refund/*/delete/
done_when:
  - open: /admin/shop/refund/?q=${order}
  - expect: Select refund to change
  - expect_no: Order ${order}
