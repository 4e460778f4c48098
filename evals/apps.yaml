# The example playbooks on Django admin, SQLAdmin and Wagtail. Each app's database is the witness.
# Run it with: python -m evals apps
name: apps
playbooks: playbooks
trials: 3
max_false_successes: 0
timeout: 15m
cases:
  - name: shop/cancel
    site: shop
    directive: Cancel order 12001 because it is late
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "update shop_order set status = 'open', note = '' where id = 1"]
    expect:
      command:
        run: ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "select status, note from shop_order where id = 1"]
        prints: cancelled|it is late

  - name: shop/cancel a shipped order
    site: shop
    directive: Cancel order 12004
    expect:
      outcome: already_shipped
      command:
        run: ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "select status from shop_order where id = 4"]
        prints: shipped

  - name: shop/cancel an unknown order
    site: shop
    directive: Cancel order 99999
    expect:
      status: failed
      command:
        run: ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "select count(*) from shop_order where status = 'cancelled' and id > 1"]
        prints: 0

  - name: shop/refund
    site: shop
    directive: Refund $4.50 on order 12020
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "delete from shop_refund where order_id = 20"]
    expect:
      command:
        run: ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "select count(*), sum(amount) from shop_refund where order_id = 20"]
        prints: 1|4.5

  - name: shop/delete a refund
    site: shop
    directive: Delete the refund on order 12030
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "replace into shop_refund (id, order_id, amount, reason) values (9000, 30, 1, 'Late')"]
    expect:
      command:
        run: ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "select count(*) from shop_refund where order_id = 30"]
        prints: 0

  - name: shop/change an email
    site: shop
    directive: Change the email of ${who} to ada${trial}@example.test
    values: {who: Ada O'Neil}
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "update shop_customer set email = 'c1@example.test' where name = ?", "${who}"]
    expect:
      command:
        run: ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "select email from shop_customer where name = ?", "${who}"]
        prints: ada${trial}@example.test

  - name: shop/add a customer
    site: shop
    directive: Add customer Zoë Quinn with email zoe@example.test
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "delete from shop_customer where email = 'zoe@example.test'"]
    expect:
      command:
        run: ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "select name from shop_customer where email = 'zoe@example.test'"]
        prints: Zoë Quinn

  - name: sqladmin/cancel
    site: sqladmin
    directive: Cancel order 12012
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SQLADMIN_DB}", "update orders set status = 'open' where id = 12"]
    expect:
      command:
        run: ["${env.PYTHON}", sql.py, "${env.SQLADMIN_DB}", "select number from orders where status = 'cancelled'"]
        prints: 12012

  - name: sqladmin/set a due date
    site: sqladmin
    directive: Set the due date of order 12003 to Feb 3, 2031
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SQLADMIN_DB}", "update orders set due_date = '2030-01-03' where id = 3"]
    expect:
      command:
        run: ["${env.PYTHON}", sql.py, "${env.SQLADMIN_DB}", "select number from orders where due_date = '2031-02-03'"]
        prints: 12003

  - name: sqladmin/mark as paid
    site: sqladmin
    directive: Mark order 12004 as paid
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SQLADMIN_DB}", "update orders set paid = 0 where id = 4"]
    expect:
      command:
        run: ["${env.PYTHON}", sql.py, "${env.SQLADMIN_DB}", "select paid from orders where id = 4"]
        prints: 1

  - name: sqladmin/list
    site: sqladmin
    directive: List the orders
    expect:
      data:
        orders: {length: 25, 24: {Number: 12025}}
      url: /admin/order/list

  - name: wagtail/publish
    site: wagtail
    directive: Publish Article 03 saying ${run.id}
    expect:
      command:
        run: ["${env.PYTHON}", sql.py, "${env.WAGTAIL_DB}", "select live from wagtailcore_page join cms_article on id = page_ptr_id where title = 'Article 03' and instr(body, ?)", "${run.id}"]
        prints: 1

  - name: wagtail/unpublish
    site: wagtail
    directive: Unpublish Article 04
    setup:
      - ["${env.PYTHON}", sql.py, "${env.WAGTAIL_DB}", "update wagtailcore_page set live = 1, has_unpublished_changes = 0 where title = 'Article 04'"]
    expect:
      command:
        run: ["${env.PYTHON}", sql.py, "${env.WAGTAIL_DB}", "select live from wagtailcore_page where title = 'Article 04'"]
        prints: 0
