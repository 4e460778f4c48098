# yaml-language-server: $schema=../../docs/schema/playbook.json
description: Change a customer's email address
directives:
  - Change the email of ${customer} to ${email}
params:
  customer: text
  email: {type: text, pattern: '\S+@\S+'}
steps:
  - open: /admin/shop/customer/?q=${customer}
  - click: ${customer}
  - fill: Email
    with: ${email}
  - click: Save
    expect: was changed successfully
may_write:
  - request: POST /admin/shop/customer/*/change/
    carrying: {name: "${customer}", email: "${email}"}
done_when:
  - open: /admin/shop/customer/?q=${customer}
  - expect: ${customer}
    in_row: {Name: "${customer}", Email: "${email}"}
skip_if_done: true
