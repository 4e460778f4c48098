# yaml-language-server: $schema=../../../docs/schema/playbook.json
description: Replace the text of an article and publish it
directives:
  - "Publish ${title} saying ${text}"
params:
  title: text
  text: text
steps:
  - open: /admin/pages/search/?q=${title}
  - click: ${title}
  - fill: Body
    with: ${text}
  - click: More actions
  - click: Publish
    expect: has been published
may_write:
  - request: POST /admin/pages/*/edit/
    carrying: {title: "${title}", action-publish: action-publish}
  - request: POST /admin/pages/*/edit/  # The editor may autosave a draft first, to the same address.
    carrying: {title: "${title}"}
    times: 20
done_when:
  - open: /admin/pages/search/?q=${title}
  - click: Live
    in_row: {Title: "${title}"}
  - expect: ${text}
