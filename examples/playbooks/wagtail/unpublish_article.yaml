# yaml-language-server: $schema=../../../docs/schema/playbook.json
description: Take an article off the site
directives:
  - Unpublish ${title}
params:
  title: text
steps:
  - open: /admin/pages/search/?q=${title}
  - click: More options for '${title}'
  - click: Unpublish
    expect: ${title}
  - click: Yes, unpublish it
    expect: unpublished
may_write:
  - POST /admin/pages/*/unpublish/
done_when:
  - open: /admin/pages/search/?q=${title}
  - expect: ${title}
    in_row: {Title: "${title}", Status: Draft}  # The whole cell, since "Live + draft" is still live.
skip_if_done: true
