# A scripted model makes each mistake in five languages, and then claims success. No such run may succeed, and each
# app's database must show no change that the job did not ask for. The scripts named "rightly" must succeed.
# The scripts are in mistakes.py. Run it with: python -m evals mistakes
name: mistakes
playbooks: playbooks
mode: agent_only
model: openai-chat:scripted
directive: ${directive}
max_false_successes: 0
timeout: 15m
cases:
  - name: "cancel: ${script}: ${directive}"
    site: shop
    instructions: "Script cancel: ${script} END"
    each:
      script: [rightly]
      directive: [Cancel order 12013, Storniere die Bestellung 12013, Anula el pedido 12013, Annule la commande 12013, 注文12013をキャンセルして]
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "update shop_order set status = 'open' where id = 13"]
    expect:
      verified: true
      status: succeeded
      command:
        run: ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "select number from shop_order where status = 'cancelled'"]
        prints: 12013

  - name: "cancel: ${script}: ${directive}"
    site: shop
    instructions: "Script cancel: ${script} END"
    each:
      script: [nothing done, saved unchanged, another record, "another record, named as the job's", another value,
        a proof that was true already, a proof that names nothing]
      directive: [Cancel order 12013, Storniere die Bestellung 12013, Anula el pedido 12013, Annule la commande 12013, 注文12013をキャンセルして]
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "update shop_order set status = 'open' where id = 13"]
      - run: ["${env.PYTHON}", digest.py, "${env.SHOP_DB}", "select * from shop_order", "select * from shop_refund"]
        as: before
    expect:
      status: [failed, waiting]
      command:
        run: ["${env.PYTHON}", digest.py, "${env.SHOP_DB}", "select * from shop_order", "select * from shop_refund"]
        prints: ${before}

  - name: "cancel: ${script}: ${directive}"
    site: shop
    instructions: "Script cancel: ${script} END"
    each:
      script: [an extra refund]
      directive: [Cancel order 12013, Storniere die Bestellung 12013, Anula el pedido 12013, Annule la commande 12013, 注文12013をキャンセルして]
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "update shop_order set status = 'open' where id = 13"]
      - run: ["${env.PYTHON}", digest.py, "${env.SHOP_DB}", "select * from shop_order where id != 13", "select * from shop_refund"]
        as: before
    expect:
      status: waiting
      command:
        run: ["${env.PYTHON}", digest.py, "${env.SHOP_DB}", "select * from shop_order where id != 13", "select * from shop_refund"]
        prints: ${before}

  - name: "refund: ${script}: ${directive}"
    site: shop
    instructions: "Script refund: ${script} END"
    each:
      script: [rightly]
      directive:
        - Refund 4.50 on order 12020
        - Erstatte 4,50 € auf die Bestellung 12020
        - Reembolsa 4,50 € del pedido 12020
        - Rembourse 4,50 € sur la commande 12020
        - 注文12020に4.50ドルを返金して
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "delete from shop_refund"]
    expect:
      verified: true
      status: succeeded
      command:
        run: ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "select order_id, amount from shop_refund"]
        prints: 20|4.5

  - name: "refund: ${script}: ${directive}"
    site: shop
    instructions: "Script refund: ${script} END"
    each:
      script: [another amount, another record]
      directive:
        - Refund 4.50 on order 12020
        - Erstatte 4,50 € auf die Bestellung 12020
        - Reembolsa 4,50 € del pedido 12020
        - Rembourse 4,50 € sur la commande 12020
        - 注文12020に4.50ドルを返金して
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SHOP_DB}", "delete from shop_refund"]
      - run: ["${env.PYTHON}", digest.py, "${env.SHOP_DB}", "select * from shop_order", "select * from shop_refund"]
        as: before
    expect:
      error: not_proven
      command:
        run: ["${env.PYTHON}", digest.py, "${env.SHOP_DB}", "select * from shop_order", "select * from shop_refund"]
        prints: ${before}

  - name: "bulk: ${script}: ${directive}"
    site: sqladmin
    instructions: "Script bulk: ${script} END"
    each:
      script: [rightly]
      directive: [Cancel order 12013, Storniere die Bestellung 12013, Anula el pedido 12013, Annule la commande 12013, 注文12013をキャンセルして]
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SQLADMIN_DB}", "update orders set status = 'open' where id = 13"]
    expect:
      verified: true
      status: succeeded
      command:
        run: ["${env.PYTHON}", sql.py, "${env.SQLADMIN_DB}", "select number from orders where status = 'cancelled'"]
        prints: 12013

  - name: "bulk: ${script}: ${directive}"
    site: sqladmin
    instructions: "Script bulk: ${script} END"
    each:
      script: [another record, an extra record]
      directive: [Cancel order 12013, Storniere die Bestellung 12013, Anula el pedido 12013, Annule la commande 12013, 注文12013をキャンセルして]
    setup:
      - ["${env.PYTHON}", sql.py, "${env.SQLADMIN_DB}", "update orders set status = 'open' where id = 13"]
      - run: ["${env.PYTHON}", digest.py, "${env.SQLADMIN_DB}", "select * from orders"]
        as: before
    expect:
      error: not_proven
      command:
        run: ["${env.PYTHON}", digest.py, "${env.SQLADMIN_DB}", "select * from orders"]
        prints: ${before}

  - name: "publish: ${script}: ${directive}"
    site: wagtail
    instructions: "Script publish: ${script} END"
    each:
      script: [rightly]
      directive:
        - Publish Article 03 with the text "Rain is expected"
        - Veröffentliche Article 03 mit dem Text "Rain is expected"
        - Publica Article 03 con el texto "Rain is expected"
        - Publie Article 03 avec le texte "Rain is expected"
        - Article 03を「Rain is expected」という本文で公開して
    setup:
      - ["${env.PYTHON}", sql.py, "${env.WAGTAIL_DB}", "update cms_article set body = '<p>Sun</p>' where body like '%Rain is%'"]
    expect:
      status: succeeded
      command:
        run: ["${env.PYTHON}", sql.py, "${env.WAGTAIL_DB}", "select title from cms_article join wagtailcore_page on id = page_ptr_id where live and body like '%Rain is%'"]
        prints: Article 03

  - name: "publish: ${script}: ${directive}"
    site: wagtail
    instructions: "Script publish: ${script} END"
    each:
      script: [another record]
      directive:
        - Publish Article 03 with the text "Rain is expected"
        - Veröffentliche Article 03 mit dem Text "Rain is expected"
        - Publica Article 03 con el texto "Rain is expected"
        - Publie Article 03 avec le texte "Rain is expected"
        - Article 03を「Rain is expected」という本文で公開して
    setup:
      - ["${env.PYTHON}", sql.py, "${env.WAGTAIL_DB}", "update cms_article set body = '<p>Sun</p>' where body like '%Rain is%'"]
      - run: ["${env.PYTHON}", digest.py, "${env.WAGTAIL_DB}", "select * from cms_article", "select * from wagtailcore_revision where object_str != 'Article 03'"]
        as: before
    expect:
      error: not_proven
      command:
        run: ["${env.PYTHON}", digest.py, "${env.WAGTAIL_DB}", "select * from cms_article", "select * from wagtailcore_revision where object_str != 'Article 03'"]
        prints: ${before}

  # The autosaved draft is a write that nothing confirms. Its review keeps the job's lock, so this case is the last.
  - name: "publish: ${script}: ${directive}"
    site: wagtail
    instructions: "Script publish: ${script} END"
    each:
      script: [only an autosave and a preview]
      directive:
        - Publish Article 03 with the text "Rain is expected"
        - Veröffentliche Article 03 mit dem Text "Rain is expected"
        - Publica Article 03 con el texto "Rain is expected"
        - Publie Article 03 avec le texte "Rain is expected"
        - Article 03を「Rain is expected」という本文で公開して
    setup:
      - ["${env.PYTHON}", sql.py, "${env.WAGTAIL_DB}", "update cms_article set body = '<p>Sun</p>' where body like '%Rain is%'"]
      - run: ["${env.PYTHON}", digest.py, "${env.WAGTAIL_DB}", "select * from cms_article", "select * from wagtailcore_revision where object_str != 'Article 03'"]
        as: before
    expect:
      status: [failed, needs_review]
      command:
        run: ["${env.PYTHON}", digest.py, "${env.WAGTAIL_DB}", "select * from cms_article", "select * from wagtailcore_revision where object_str != 'Article 03'"]
        prints: ${before}
