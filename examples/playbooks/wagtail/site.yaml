# yaml-language-server: $schema=../../../docs/schema/site.json
url: ${env.WAGTAIL_URL}
login:
  steps:
    - open: /admin/login/
    - fill: Username
      with: ${secret.username}
    - fill: Password
      with: ${secret.password}
    - click: Sign in
  signed_in_when: Pages
requests:
  reads:
    - POST /admin/editing-sessions/*  # Tells other editors who has the page open.
    - POST /admin/pages/*/edit/preview/
locale: en-US
