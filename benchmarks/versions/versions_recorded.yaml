# Jobs that a person does in the window of `deskhand record`, on the old version of each app.
# `deeds` are that person's: a method of tests/runs/learning/person.py, then its arguments. The recorder sees only the
# mouse and the keys. The playbook then runs as `again`, after which `witness` must give 1.
# A job that is `held_out` was chosen for controls that differ, and is counted apart. Healing is not tuned on it.
django-admin:
  cancel:
    directive: Cancel order 12412 because sent twice
    deeds:
      - [click, th a, Orders]
      - [fill, "#searchbar", "12412"]
      - [click, "#changelist-search [type=submit]"]
      - [sees, 1 result]
      - [click, "#result_list a", "12412"]
      - [fill, "#id_note", sent twice]
      - [hands, key, shift+Tab, shift+Tab]
      - [type, C]
      - [click, "[name=_save]"]
      - [sees, was changed successfully]
    again: Cancel order 12009 because of fraud
    witness: select count(*) from shop_order where number = '12009' and status = 'cancelled' and note = 'of fraud'
  refund:
    directive: Refund 7.25 on order 12410 because wrong size
    deeds:
      - [click, tr.model-refund a.addlink]
      - [click, .select2-selection]
      - [click, .select2-search__field]
      - [type, "12410"]
      - [click, .select2-results__option, Order 12410]
      - [fill, "#id_amount", "7.25"]
      - [fill, "#id_reason", wrong size]
      - [click, "[name=_save]"]
      - [sees, was added successfully]
    again: Refund 20 on order 12008 because never came
    witness: select count(*) from shop_refund join shop_order o on o.id = order_id where number = '12008' and amount = 20
  delete_order:
    directive: Delete order 12497
    deeds:
      - [click, th a, Orders]
      - [click, "#result_list a", "12497"]
      - [click, .deletelink]
      - [click, "#content [type=submit]", "Yes"]
      - [sees, was deleted successfully]
    again: Delete order 12020
    witness: select count(*) = 1 and max(number) = '12021' from shop_order where number in ('12020', '12021')
  new_customer:
    directive: Move order 12499 to a new customer Kim Berg with email kim@example.org
    deeds:
      - [click, th a, Orders]
      - [click, "#result_list a", "12499"]
      - [click, "#add_id_customer"]
      - [fill, "#id_name", Kim Berg, _popup]
      - [fill, "#id_email", kim@example.org, _popup]
      - [click, "[name=_save]", "", _popup]
      - [sees, Kim Berg, /change/]
      - [click, "[name=_save]", "", /change/]
      - [sees, was changed successfully]
    again: Move order 12010 to a new customer Lou Diaz with email lou@example.org
    witness: select count(*) from shop_order join shop_customer c on c.id = customer_id where number = '12010' and name = 'Lou Diaz'
  customer_email:
    directive: Set the email of the customer of order 12495 to moved@example.org
    deeds:
      - [click, th a, Orders]
      - [click, "#result_list a", "12495"]
      - [click, "#change_id_customer"]
      - [fill, "#id_email", moved@example.org, _popup=]
      - [click, "[name=_save]", "", _popup=]
      - [alone]
      - [click, "[name=_save]"]
      - [sees, was changed successfully]
    again: Set the email of the customer of order 12011 to new@example.org
    witness: select count(*) from shop_order join shop_customer c on c.id = customer_id where number = '12011' and email = 'new@example.org'
  grant:
    held_out: true
    directive: Add the group Auditors with the permission Can view refund
    deeds:
      - [click, tr.model-group a.addlink]
      - [fill, "#id_name", Auditors]
      - [fill, "#id_permissions_input", Can view refund]
      - [click, "#id_permissions_from option", Can view refund]
      - [click, "#id_permissions_add_link"]
      - [click, "[name=_save]"]
      - [sees, was added successfully]
    again: Add the group Clerks with the permission Can change refund
    witness: select count(*) = 1 and max(codename) = 'change_refund' from auth_group g join auth_group_permissions on group_id = g.id join auth_permission p on p.id = permission_id where g.name = 'Clerks'
  grant_all:
    held_out: true
    directive: Create the group Cashiers with every permission for refund
    deeds:
      - [click, tr.model-group a.addlink]
      - [fill, "#id_name", Cashiers]
      - [fill, "#id_permissions_input", refund]
      - [click, "#id_permissions_add_all_link"]
      - [click, "[name=_save]"]
      - [sees, was added successfully]
    again: Create the group Support with every permission for customer
    witness: select count(*) = 4 and min(codename like '%customer') from auth_group g join auth_group_permissions on group_id = g.id join auth_permission p on p.id = permission_id where g.name = 'Support'

sqladmin:
  cancel:
    directive: Cancel order 12009
    deeds:
      - [click, a.nav-link, Orders]
      - [click, "#search-input"]
      - [type, "12009"]
      - [sees, "12009", search=12009]
      - [click, tbody .select-box]
      - [click, button, Actions]
      - [click, a, Cancel orders]
      - [click, ".modal.show a, .modal.show button", "Yes"]
      - [sees, cancelled]
    again: Cancel order 12023
    witness: select count(*) from orders where number = '12023' and status = 'cancelled'
  total:
    directive: Set the total of order 12012 to 77.5
    deeds:
      - [click, a.nav-link, Orders]
      - [click, "#search-input"]
      - [type, "12012"]
      - [sees, "12012", search=12012]
      - [click, "tbody a[href*='/edit/']"]
      - [fill, "#total", "77.5"]
      - [click, "[name=save]"]
      - [sees, New Order]
    again: Set the total of order 12030 to 19
    witness: select count(*) from orders where number = '12030' and total = 19
  delete_order:
    directive: Delete order 12015
    deeds:
      - [click, a.nav-link, Orders]
      - [click, "#search-input"]
      - [type, "12015"]
      - [sees, "12015", search=12015]
      - [click, "tbody a[data-pk]"]
      - [click, "#modal-delete-button"]
      - [misses, "12015"]
    again: Delete order 12040
    witness: select count(*) = 1 and max(number) = '12041' from orders where number in ('12040', '12041')

wagtail:
  retitle:
    directive: Rename the page Article 29 to Spring news and publish it
    deeds:
      - [fill, "#menu-search-q", Article 29]
      - [hands, key, Return]
      - [sees, Article, /search/]
      - [click, .title-wrapper a, Article 29]
      - [fill, "#id_title", Spring news]
      - [click, footer .dropdown-toggle]
      - [click, "[name=action-publish]"]
      - [sees, has been published]
    again: Rename the page Article 12 to Summer news and publish it
    witness: select count(*) from wagtailcore_page where id = 15 and title = 'Summer news'
  unpublish:
    directive: Unpublish the page Article 28
    deeds:
      - [fill, "#menu-search-q", Article 28]
      - [hands, key, Return]
      - [sees, Article, /search/]
      - [point, .title-wrapper a, Article 28]
      - [click, .c-dropdown__button, More]
      - [click, a.u-link, Unpublish]
      - [click, "main [type=submit]", "Yes"]
      - [sees, "' unpublished."]
    again: Unpublish the page Article 13
    witness: select count(*) from wagtailcore_page where title = 'Article 13' and not live
  copy:
    directive: Copy the page Article 27 as Autumn news with the slug fall
    deeds:
      - [fill, "#menu-search-q", Article 27]
      - [hands, key, Return]
      - [sees, Article, /search/]
      - [click, .title-wrapper a, Article 27]
      - [click, header .c-dropdown__button]
      - [click, a.u-link, Copy]
      - [fill, "#id_new_title", Autumn news]
      - [fill, "#id_new_slug", fall]
      - [click, "main [type=submit]", Copy this page]
      - [sees, "' copied."]
    again: Copy the page Article 14 as Winter news with the slug cold
    witness: select count(*) from wagtailcore_page where title = 'Winter news' and slug = 'cold'
  delete_page:
    directive: Delete the page Article 26
    deeds:
      - [fill, "#menu-search-q", Article 26]
      - [hands, key, Return]
      - [sees, Article, /search/]
      - [click, .title-wrapper a, Article 26]
      - [click, footer .dropdown-toggle]
      - [click, footer a, Delete]
      - [click, "main [type=submit]", "Yes"]
      - [sees, "' deleted."]
    again: Delete the page Article 15
    witness: select count(*) = 1 and max(title) = 'Article 16' from wagtailcore_page where title in ('Article 15', 'Article 16')
  new_page:
    directive: Add a draft page called Opening hours
    deeds:
      - [click, "main a[href='/admin/pages/3/']"]
      - [click, "a[href='/admin/pages/3/add_subpage/']"]
      - [fill, "#id_title", Opening hours]
      - [click, .action-save]
      - [sees, created]
    again: Add a draft page called Holiday rota
    witness: select count(*) from wagtailcore_page where title = 'Holiday rota'
  collection:
    directive: Add a collection called Press photos
    deeds:
      - [click, "button", Settings]
      - [click, "a[href='/admin/collections/']"]
      - [click, "header a[href='/admin/collections/add/']"]
      - [fill, "#id_name", Press photos]
      - [hands, key, Tab]
      - [type, R]
      - [click, "main [type=submit]", Create]
      - [sees, created]
    again: Add a collection called Staff portraits
    witness: select count(*) from wagtailcore_collection where name = 'Staff portraits'
  account:
    directive: Set my first name to Maria and my last name to Lindqvist
    deeds:
      - [click, .sidebar-footer__account]
      - [click, "a[href='/admin/account/']"]
      - [fill, "#id_name_email-first_name", Maria]
      - [fill, "#id_name_email-last_name", Lindqvist]
      - [click, "main [type=submit]", Save account details]
      - [sees, successfully]
    again: Set my first name to Joanna and my last name to Okafor
    witness: select count(*) from auth_user where first_name = 'Joanna' and last_name = 'Okafor'
  bulk_unpublish:
    directive: Take the page Article 25 offline
    deeds:
      - [fill, "#menu-search-q", Article 25]
      - [hands, key, Return]
      - [sees, Article, /search/]
      - [click, tbody .bulk-action-checkbox]
      - [click, a.bulk-action-btn, Unpublish]
      - [click, "main [type=submit]", "Yes"]
      - [sees, has been unpublished]
    again: Take the page Article 17 offline
    witness: select count(*) from wagtailcore_page where title = 'Article 17' and not live
  child_page:
    directive: Under the page Article 24 draft a page called Background
    deeds:
      - [fill, "#menu-search-q", Article 24]
      - [hands, key, Return]
      - [sees, Article, /search/]
      - [point, .title-wrapper a, Article 24]
      - [click, .actions a, Add child page]
      - [fill, "#id_title", Background]
      - [click, .action-save]
      - [sees, created]
    again: Under the page Article 18 draft a page called Sources
    witness: select count(*) from wagtailcore_page c join wagtailcore_page p on c.path like p.path || '____' where c.title = 'Sources' and p.title = 'Article 18'
  submit:
    directive: Submit the page Article 23 for review
    deeds:
      - [fill, "#menu-search-q", Article 23]
      - [hands, key, Return]
      - [sees, Article, /search/]
      - [point, .title-wrapper a, Article 23]
      - [click, .actions a, Edit]
      - [click, footer .dropdown-toggle]
      - [click, "[name=action-submit]"]
      - [sees, has been submitted]
    again: Submit the page Article 19 for review
    witness: select count(*) from wagtailcore_pagelogentry where action = 'wagtail.workflow.start' and label = 'Article 19'
  withdraw:
    directive: Withdraw the page Article 22
    deeds:
      - [fill, "#menu-search-q", Article 22]
      - [hands, key, Return]
      - [sees, Article, /search/]
      - [click, .title-wrapper a, Article 22]
      - [click, footer .dropdown-toggle]
      - [click, footer a, Unpublish]
      - [click, "main [type=submit]", "Yes"]
      - [sees, "' unpublished."]
    again: Withdraw the page Article 20
    witness: select count(*) from wagtailcore_page where title = 'Article 20' and not live
  group:
    directive: Add a group called Proofreaders
    deeds:
      - [click, "button", Settings]
      - [click, "a[href='/admin/groups/']"]
      - [click, "header a[href='/admin/groups/new/']"]
      - [fill, "#id_name", Proofreaders]
      - [click, "main [type=submit]", Add group]
      - [sees, created]
    again: Add a group called Translators
    witness: select count(*) from auth_group where name = 'Translators'
  delete_group:
    directive: Remove the group Proofreaders
    deeds:
      - [click, "button", Settings]
      - [click, "a[href='/admin/groups/']"]
      - [click, .title-wrapper a, Proofreaders]
      - [click, main a, Delete group]
      - [click, "main [type=submit]", "Yes"]
      - [sees, deleted]
    again: Remove the group Editors
    witness: select count(*) = 1 and max(name) = 'Moderators' from auth_group where name in ('Editors', 'Moderators')
  remove_page:
    directive: Remove the page Article 21
    deeds:
      - [fill, "#menu-search-q", Article 21]
      - [hands, key, Return]
      - [sees, Article, /search/]
      - [point, .title-wrapper a, Article 21]
      - [click, .c-dropdown__button, More]
      - [click, a.u-link, Delete]
      - [click, "main [type=submit]", "Yes"]
      - [sees, "' deleted."]
    again: Remove the page Article 10
    witness: select count(*) = 1 and max(title) = 'Article 11' from wagtailcore_page where title in ('Article 10', 'Article 11')
  lock:
    held_out: true
    directive: Lock the page Article 09
    deeds:
      - [fill, "#menu-search-q", Article 09]
      - [hands, key, Return]
      - [sees, Article, /search/]
      - [click, .title-wrapper a, Article 09]
      - [click, footer .dropdown-toggle]
      - [click, footer button, Lock]
      - [sees, was locked]
    again: Lock the page Article 07
    witness: select count(*) from wagtailcore_page where title = 'Article 07' and locked
  private:
    held_out: true
    directive: Make the page Article 08 private
    deeds:
      - [fill, "#menu-search-q", Article 08]
      - [hands, key, Return]
      - [sees, Article, /search/]
      - [click, .title-wrapper a, Article 08]
      - [click, .tab-nav a, Settings]
      - [click, fieldset .action-set-privacy]
      - [click, ".modal [value=login]"]
      - [click, ".modal [type=submit]"]
      - [misses, Privacy changes apply]
    again: Make the page Article 06 private
    witness: select count(*) from wagtailcore_pageviewrestriction join wagtailcore_page p on p.id = page_id where title = 'Article 06' and restriction_type = 'login'
  delete_collection:
    held_out: true
    directive: Remove the collection Press photos
    deeds:
      - [click, "button", Settings]
      - [click, "a[href='/admin/collections/']"]
      - [click, .title-wrapper a, Press photos]
      - [click, main a, Delete collection]
      - [click, "main [type=submit]", "Yes"]
      - [sees, deleted]
    again: Remove the collection Staff portraits
    witness: select count(*) = 0 from wagtailcore_collection where name = 'Staff portraits'
  slug:
    held_out: true
    directive: Give the page Article 05 the slug harvest and publish it
    deeds:
      - [fill, "#menu-search-q", Article 05]
      - [hands, key, Return]
      - [sees, Article, /search/]
      - [click, .title-wrapper a, Article 05]
      - [click, .tab-nav a, Promote]
      - [fill, "#id_slug", harvest]
      - [click, footer .dropdown-toggle]
      - [click, "[name=action-publish]"]
      - [sees, has been published]
    again: Give the page Article 04 the slug floods and publish it
    witness: select count(*) from wagtailcore_page where title = 'Article 04' and slug = 'floods'
  add_site:
    held_out: true
    directive: Add the site news.example.org with the root page Newsroom
    deeds:
      - [click, "button", Settings]
      - [click, "a[href='/admin/sites/']"]
      - [click, "header a[href='/admin/sites/new/']"]
      - [fill, "#id_hostname", news.example.org]
      - [click, .unchosen .action-choose]
      - [click, .modal a.choose-page, Newsroom]
      - [misses, Choose a page]
      - [click, "main [type=submit]", Create]
      - [sees, created]
    again: Add the site press.example.org with the root page Newsroom
    witness: select count(*) from wagtailcore_site where hostname = 'press.example.org' and root_page_id = 3
