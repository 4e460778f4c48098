# yaml-language-server: $schema=../../../docs/schema/playbook.json
description: Add an image to the library
directives:
  - Upload the image ${image} as ${title}
params:
  image: file
  title: text
steps:
  - open: /admin/images/
  - click: Add an image
  - upload: Or choose from your computer
    file: ${image}
    expect: Upload successful
  - fill: Title
    with: ${title}
  - click: Update
    expect: Image updated
may_write:
  - POST /admin/images/multiple/add/
  - POST /admin/images/multiple/*/
done_when:
  - open: /admin/images/?layout=list&q=${title}
  - click: ${title}  # A search that finds nothing repeats the title, but has no such link.
    expect: ${title}
