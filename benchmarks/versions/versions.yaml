# Jobs as a person would write them on the old version of each app: by the names on show, and by CSS
# only for a control that has none. Each job is a list of steps.
django-admin:
  versions: ["2.2", "5.2"]
  sign_in: {path: /admin/login/, button: Log in, then: Log out}
  jobs:
    edit_order:
      - open: /admin/
      - click: Orders
      - fill: {css: "#searchbar"}
        with: "12003"
      - click: Search
      - click: "12003"
      - {select: Status, option: Cancelled}
      - {fill: Note, with: Called}
      - {click: Save, expect: was changed successfully}
    refund:
      - open: /admin/shop/refund/
      - click: Add refund
      - {select: Order, option: Order 12004}
      - {fill: Amount, with: "5"}
      - {fill: Reason, with: Late}
      - {click: Save and continue editing, expect: was added successfully}
      - click: Delete
      - {click: "Yes, I'm sure", expect: was deleted successfully}
    export:
      - open: /admin/shop/order/?q=1200
      - {check: {css: .action-select}, in_row: {Number: "12005"}}
      - {select: Action, option: Export as csv}
      - download: Go
      - expect: Select order to change
    edit_user:
      - open: /admin/auth/user/1/change/
      - {fill: First name, with: Ada}
      - {fill: Email address, with: ada@example.com}
      - check: Staff status
      - {click: Save, expect: was changed successfully}
    related_change: [{open: /admin/shop/order/3/change/}, {click: Change, expect: Change customer}]
    related_add: [{open: /admin/shop/order/3/change/}, {click: Add, expect: Add customer}]
    password_form: [{open: /admin/auth/user/1/change/}, {click: this form, expect_url: /admin/auth/user/1/password/}]
    history: [{open: /admin/shop/order/3/change/}, {click: History, expect: Change history}]

sqladmin:
  versions: ["0.16.1", "0.32.0"]
  sign_in: {path: /admin/login, button: Login, then: Logout}
  requests: {writes: [GET /admin/order/action/*]}
  jobs:
    edit_order:
      - open: /admin/order/list
      - {fill: "Search: number", with: "12003"}
      - {click: Search, expect_url: "*search=12003*"}
      - {click: Edit, in_row: {number: "12003"}}
      - {fill: Total, with: "77"}
      - check: Paid
      - {click: Save, expect: New Order}
    create_order:
      - open: /admin/order/list
      - click: + New Order
      - {select: Customer, option: "Chloé O'Neil"}
      - {fill: Number, with: "99001"}
      - {select: Status, option: open}
      - {fill: Total, with: "5"}
      - {click: Save, expect: Actions}
    cancel_order:
      - open: /admin/order/list?search=12004
      - {check: Select item, in_row: {number: "12004"}}
      - click: Actions
      - click: Cancel orders
      - {click: "Yes", in_dialog: true}
      - open: /admin/order/list?search=12004
      - expect: cancelled

wagtail:
  versions: ["2.16.3", "8.0.1"]
  sign_in: {path: /admin/login/, button: Sign in, then: Pages}
  requests: {noise: [POST /admin/editing-sessions/*], reads: [POST /admin/pages/*/edit/preview/]}
  jobs:
    slug:
      - open: /admin/pages/7/edit/
      - click: Promote
      - {read: Slug, as: slug}
      - expect: Title tag
    publish:
      - open: /admin/pages/6/edit/
      - click: {css: .dropdown-toggle}
      - {click: Publish, expect: has been published}
    unpublish: [{open: /admin/pages/8/unpublish/}, {click: "Yes, unpublish it", expect: unpublished}]
    copy:
      - open: /admin/pages/9/copy/
      - {fill: New title, with: A copy}
      - {fill: New slug, with: a-copy}
      - {click: Copy this page, expect: copied}
    account:
      - open: /admin/account/
      - {fill: First Name, with: Ada}
      - {fill: Last Name, with: Lee}
      - {fill: Email, with: ada@example.com}
      - {click: Save account details, expect: successfully}
    edit_parent: [{open: /admin/pages/3/}, {click: "Edit 'Newsroom'", expect_url: /admin/pages/3/edit/}]
    child_page: [{open: /admin/pages/3/}, {click: "Add a child page to 'Newsroom'", expect_url: /admin/pages/*add*}]
    view_live: [{open: /admin/pages/3/}, {click: "View live version of 'Newsroom'", expect_no: Documents}]
    move_parent: [{open: /admin/pages/3/}, {click: More}, {click: Move, expect_url: /admin/pages/3/move/*}]
    page_menu:
      - open: /admin/pages/10/edit/
      - click: Secondary actions menu
      - {click: Copy, expect_url: /admin/pages/10/copy/*}
    delete_page:
      - open: /admin/pages/11/edit/
      - click: {css: .dropdown-toggle}
      - {click: Delete, expect_url: /admin/pages/11/delete/*}
    tick_row:
      - open: /admin/pages/search/?q=Article+12
      - {check: Select page, in_row: {Status: live}, expect: selected}
    search_images: [{open: /admin/images/}, {fill: Search images, with: owl, expect: owl}]
    search_documents: [{open: /admin/documents/}, {fill: Search documents, with: owl, expect: owl}]
    search_users: [{open: /admin/users/}, {fill: Search users, with: owl, expect: owl}]
    own_menu: [{open: /admin/images/}, {click: Edit your account}, {click: Account, expect_url: /admin/account/}]
    choose_parent: [{open: /admin/pages/9/copy/}, {click: Choose another page, expect: Choose a page}]
