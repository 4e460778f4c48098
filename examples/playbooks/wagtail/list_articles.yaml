# yaml-language-server: $schema=../../../docs/schema/playbook.json
description: List the articles with their status, from every page of the list
directives:
  - List the articles
steps:
  - open: /admin/
  - click: Pages
  - click: Newsroom
  - read_table: [Title, Status]
    next: Next
    as: articles
may_write: []
