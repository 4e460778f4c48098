# yaml-language-server: $schema=../../docs/schema/playbook.json
description: Cancel several orders, each with the checks and the proof of cancel_order
directives:
  - Cancel orders ${orders}
  - Cancel orders ${orders} because ${reason}
params:
  orders: {type: list, pattern: '\d+'}
  reason: {type: text, default: Customer request}
steps:
  - for_each: ${orders}
    item: order
    steps:
      - use: cancel_order
        params: {order: "${order}", reason: "${reason}"}
may_write: []  # Only cancel_order writes, under its own rules.
