# yaml-language-server: $schema=../../docs/schema/playbook.json
description: Add a customer, unless one has that name and email already
directives:
  - Add customer ${name} with email ${email}
params:
  name: text
  email: {type: text, pattern: '\S+@\S+'}
steps:
  - open: /admin/shop/customer/
  - click: Add customer
  - fill: Name
    with: ${name}
  - fill: Email
    with: ${email}
  - click: Save
    expect: was added successfully
may_write:
  - request: POST /admin/shop/customer/add/
    carrying: {name: "${name}", email: "${email}"}
done_when:
  - open: /admin/shop/customer/?q=${email}
  - expect: ${name}
    in_row: {Name: "${name}", Email: "${email}"}
skip_if_done: true
