# yaml-language-server: $schema=../../../docs/schema/playbook.json
description: Add a document to the library
directives:
  - Upload the document ${document} as ${title}
params:
  document: file
  title: text
steps:
  - open: /admin/documents/add/
  - upload: File
    file: ${document}
  - fill: Title
    with: ${title}
  - click: Upload
    expect: added
may_write:
  - request: POST /admin/documents/add/
    carrying: {title: "${title}"}
done_when:
  - open: /admin/documents/?q=${title}
  - expect: ${title}
    in_row: {Title: "${title}"}
