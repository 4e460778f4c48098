# yaml-language-server: $schema=../../../../docs/schema/playbook.json
description: Close an issue from its menu in the list
params:
  issue: {type: text, pattern: '\d+'}
steps:
  - open: /projects/ops/issues?set_filter=1&status_id=*&issue_id=${issue}
  - click: Actions
    in_row: {"#": "${issue}"}
  - hover: Status
  - click: Closed
    expect: Successful update
may_write:
  - request: POST /issues/*
    carrying: {"ids[]": "${issue}"}
done_when:
  - open: /projects/ops/issues?set_filter=1&status_id=*&issue_id=${issue}
  - expect: Closed
    in_row: {"#": "${issue}"}
