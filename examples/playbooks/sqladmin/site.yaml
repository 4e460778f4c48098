# yaml-language-server: $schema=../../../docs/schema/site.json
url: ${env.SQLADMIN_URL}
login:
  steps:
    - open: /admin/login
    - fill: Username
      with: ${secret.username}
    - fill: Password
      with: ${secret.password}
    - click: Login
  signed_in_when: Logout
requests:
  writes:
    - GET /admin/order/action/*  # A custom action is a link, though it changes records.
locale: en-US
