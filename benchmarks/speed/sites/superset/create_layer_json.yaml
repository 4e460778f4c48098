# yaml-language-server: $schema=../../../../docs/schema/playbook.json
description: Create an annotation layer, and prove it by JSON
params:
  name: text
  description: text
steps:
  - open: /annotationlayer/list/
  - click: {name: Annotation layer, nth: 1}
  - fill: Annotation layer name
    with: ${name}
  - fill: Description
    in_dialog: true
    with: ${description}
  - click: Add
may_write:
  - request: POST /api/v1/annotation_layer/
    carrying: {name: "${name}"}
done_when:
  - request: GET /api/v1/annotation_layer/?q=(filters:!((col:name,opr:eq,value:'${name}')))
    in: result
    expect_row: {name: "${name}"}
    having: {descr: "${description}"}
