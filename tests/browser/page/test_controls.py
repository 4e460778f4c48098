"""Double and right clicks, menus, trees, code editors, dialogs, labels, `type` and refused forms."""

import pytest

from deskhand.core.errors import Code
from deskhand.playbooks.steps import Drag, Hover, Open, Press, ReadTable, TypeKeys
from tests.support.pages import click, fails, fill, perform, read, select, target, tick

pytestmark = pytest.mark.integration

LOG = "<script>window.log = []</script>"
JQUERY = "<script src=/lib/jquery/dist/jquery.min.js></script>"
JQUERY_UI = f"""{JQUERY}<script src=/lib/jquery-ui/dist/jquery-ui.min.js></script>
<link rel=stylesheet href=/lib/jquery-ui/dist/themes/base/jquery-ui.min.css>"""
BUNDLE = "<script src=/lib/react-bundle.js></script>"


def double_click(name, **options):
    return click(name, verb="double_click", **options)


def hover(name):
    return Hover(target=target(name))


async def test_a_cell_that_edits_on_a_double_click_is_changed(show):
    driver = await show(f"""{LOG}<p id=bar hidden>Selected</p><table border=1><tr><th>Item<th>Quantity
        <tr><td>Bolt<td><span>1</span><tr><td>Nut<td><span>2</span></table><script>
        for (const span of document.querySelectorAll('span')) {{
          const cell = span.parentNode
          cell.onclick = () => bar.hidden = false
          span.ondblclick = () => {{
            cell.innerHTML = '<input>'
            cell.firstChild.onkeydown = e => e.key == 'Enter' &&
              log.push(cell.previousSibling.innerText, e.target.value)
          }}
        }}</script>""")
    row = {"Item": "Nut"}
    await perform(
        driver, double_click("Quantity", row=row), fill("Quantity", "9", row=row), Press(key="Enter")
    )
    assert await driver.page.evaluate("log") == ["Nut", "9"]


async def test_a_double_click_never_sends_a_clicks_write_twice(show, pages):
    driver = await show(f"""{LOG}<script>const post = () => fetch('/save', {{method: 'POST'}})</script>
        <p onclick=post() ondblclick="log.push('opened')">Row</p>
        <p onclick="log.push(event.detail)">Counter</p>
        <button onclick="log.push('paid')">Pay</button> <a href=/?next>Next</a>""")
    await perform(driver, double_click("Row"), double_click("Counter"), double_click("Pay"))
    assert (len(pages.posts), await driver.page.evaluate("log")) == (1, ["opened", 1, 2, "paid"])
    with fails(Code.ACTION_FAILED, "Use click"):
        await driver.act(double_click("Next"))


async def test_a_context_menu_that_loads_and_nests_wins_over_the_pages_own_controls(show, pages, widgets):
    pages.routes["/menu"] = "<li><div>Archive</div><li><div>Status</div><ul><li><div>Closed</div></ul>"
    driver = await show(f"""{LOG}{JQUERY_UI}<button onclick="log.push('all')">Archive</button>
        <table><tr><th>File<th>Status<tr><td>a.pdf<td>Open<tr><td>b.pdf<td>Open</table><script>
        $('tr').on('contextmenu', function (event) {{
          event.preventDefault()
          $.get('/menu?delay=150', items => $('<ul>').html(items).appendTo('body')
            .css({{position: 'absolute', left: event.pageX, top: event.pageY, width: 120}})
            .menu({{select: (e, ui) => {{
              log.push(this.cells[0].innerText + ui.item.text()); $(e.target).remove() }}}}))
        }})</script>""")
    await perform(driver, click("b.pdf", verb="right_click"), click("Archive"))
    await perform(driver, click("a.pdf", verb="right_click"), hover("Status"), click("Closed"))
    assert await driver.page.evaluate("log") == ["b.pdfArchive", "a.pdfClosed"]


@pytest.mark.parametrize(("to", "order"), [("h", "abcdfghei"), ("b", "aebcdfghi"), ("f", "abcdfeghi")])
async def test_an_item_of_a_sortable_grid_takes_the_place_of_the_one_it_is_dragged_to(
    show, widgets, to, order
):
    items = "".join(f"<li>{each}" for each in "abcdefghi")
    driver = await show(f"""{JQUERY_UI}<ul style="width:140px;list-style:none">{items}</ul>
        <style>li {{float: left; width: 40px; height: 40px; margin: 3px}}</style>
        <script>$('ul').sortable()</script>""")
    await driver.act(Drag(target=target("e"), to=target(to)))
    assert await driver.page.evaluate("$('li').text().replace(/\\s/g, '')") == order


async def test_a_context_menu_with_no_roles_wins_over_a_button_until_it_closes(show):
    driver = await show(f"""{LOG}<button onclick="log.push('all')">Archive</button>
        <p oncontextmenu="m.hidden = false; return false">b.pdf</p><div id=m class=context-menu hidden
        style="position: fixed; top: 90px">
        <div onclick="log.push('one'); m.hidden = true">Archive</div></div>""")
    await perform(driver, click("b.pdf", verb="right_click"), click("Archive"), click("Archive"))
    assert await driver.page.evaluate("log") == ["one", "all"]


TREES = {
    "jstree": f"""{JQUERY}<link rel=stylesheet href=/lib/jstree/dist/themes/default/style.min.css>
        <script src=/lib/jstree/dist/jstree.min.js></script><script>
        const node = (text, more) => ({{id: text, text, ...more}})
        $('#t').jstree({{plugins: ['checkbox'],
          core: {{data: [node('People'), node('Sales', {{state: {{opened: true}},
          children: [node('Quotes', {{state: {{selected: true}}}}), node('Refunds')]}})]}}}})
        window.checked = () => $('#t').jstree().get_checked()</script>""",
    "fancytree": f"""{JQUERY}
        <link rel=stylesheet href=/lib/jquery.fancytree/dist/skin-lion/ui.fancytree.min.css>
        <script src=/lib/jquery.fancytree/dist/jquery.fancytree-all-deps.min.js></script><script>
        $('#t').fancytree({{checkbox: true, selectMode: 3,
          source: [{{title: 'People'}}, {{title: 'Sales', expanded: true,
          children: [{{title: 'Quotes', selected: true}}, {{title: 'Refunds'}}]}}]}})
        $.ui.fancytree.getTree('#t').rootNode.fixSelection3FromEndNodes()
        window.checked = () => $.ui.fancytree.getTree('#t')
          .getSelectedNodes().map(node => node.title)</script>""",
    "rc-tree": f"""{BUNDLE}<link rel=stylesheet href=/lib/rc-tree/assets/index.css><script>
        const node = (key, children) => ({{key, title: key, children}})
        createRoot(t).render(React.createElement(Tree, {{checkable: true, defaultExpandAll: true,
          defaultCheckedKeys: ['Quotes'], onCheck: keys => window.checked = () => keys,
          treeData: [node('People'), node('Sales', [node('Quotes'), node('Refunds')])]}}))</script>""",
}


@pytest.mark.parametrize("library", TREES)
async def test_boxes_in_a_tree_are_set_and_cleared(show, widgets, library):
    driver = await show(f"<div id=t></div><button>Send</button>{TREES[library]}")
    with fails(Code.ACTION_FAILED, "partly checked"):
        await driver.act(tick("Sales", "uncheck"))
    await perform(
        driver, tick("Quotes"), tick("People", "uncheck"), tick("Refunds"), tick("Quotes", "uncheck")
    )
    await driver.act(click("Send"))
    assert await driver.page.evaluate("checked()") == ["Refunds"]
    await perform(driver, tick("Sales"), click("Send"))
    assert sorted(await driver.page.evaluate("checked()")) == ["Quotes", "Refunds", "Sales"]


async def test_a_trees_item_is_clicked_on_its_own_line_and_an_unknown_state_is_not_taken_for_clear(show):
    driver = await show(f"""{LOG}<ul role=tree onclick="log.push(event.target.closest('li').id)">
        <li role=treeitem id=sales aria-selected=false>
        <div><i class=checkbox style="padding: 6px"></i>Sales</div>
        <ul role=group><li role=treeitem id=a>Quotes<li role=treeitem id=b>Refunds</ul></ul>""")
    await driver.act(click("Sales"))
    with fails(Code.ACTION_FAILED, "does not tell"):
        await driver.act(tick("Sales", "uncheck"))
    assert await driver.page.evaluate("log") == ["sales"]


EDITORS = {
    "monaco": """<script src=/lib/monaco-editor/min/vs/loader.js></script><script>
        require.config({paths: {vs: '/lib/monaco-editor/min/vs'}})
        require(['vs/editor/editor.main'], () => {
          const editor = monaco.editor.create(e, {value: old, language: 'cpp'})
          window.held = () => editor.getValue()
        })</script>""",
    "ace": """<script src=/lib/ace-builds/src-min/ace.js></script><script>
        const editor = ace.edit(e, {value: old, mode: 'ace/mode/c_cpp'})
        window.held = () => editor.getValue()</script>""",
    "codemirror5": """<link rel=stylesheet href=/lib/codemirror/lib/codemirror.css>
        <script src=/lib/codemirror/lib/codemirror.js></script>
        <script src=/lib/codemirror/addon/edit/closebrackets.js></script><script>
        const editor = CodeMirror(e, {value: old, autoCloseBrackets: true})
        window.held = () => editor.getValue()</script>""",
    "codemirror6": f"""{BUNDLE}<script>
        const editor = new EditorView({{doc: old, extensions: [basicSetup], parent: e}})
        window.held = () => editor.state.doc.toString()</script>""",
}


@pytest.mark.parametrize("library", EDITORS)
async def test_a_code_editor_is_read_whole_and_replaced_exactly(show, widgets, library):
    old, new = "old line\n" * 400, 'if (a) {\n  b("x");\n\n\tc[0]\n}\n'
    driver = await show(f"""<script>const old = {old!r}</script><div><label>Rule</label>
        <div id=e style="height: 200px; width: 600px; overflow: auto"></div></div>{EDITORS[library]}""")
    assert await driver.act(read("Rule", timeout=30)) == old
    for text in (new, "", "x"):
        await driver.act(fill("Rule", text))
        assert await driver.page.evaluate("held()") == await driver.act(read("Rule")) == text


@pytest.mark.parametrize("modal", ["true", "false"])
async def test_a_jquery_ui_dialog_is_found_before_its_backdrop(show, widgets, modal):
    driver = await show(f"""{LOG}{JQUERY_UI}<button>Export</button>
        <div id=d title=Options><input title=Name></div>
        <script>$(d).dialog({{modal: {modal}, buttons: {{Export: () => log.push(d.firstChild.value)}}}})
        $('.ui-dialog').removeAttr('aria-modal')</script>""")
    await perform(driver, fill("Name", "x", dialog=True), click("Export", dialog=True))
    assert await driver.page.evaluate("log") == ["x"]


async def test_a_link_in_a_label_is_no_part_of_the_fields_name(show):
    driver = await show("""<label for=p>Password <a href=/lost>Lost password</a></label>
        <input id=p type=password>
        <label>Code (<a href=/help>What is this?</a>) <input id=c></label>
        <span id=l>Team <button>New</button></span><input id=t aria-labelledby=l>
        <label><input type=checkbox id=a> I accept the <a href=/terms>terms</a></label>""")
    await perform(
        driver, fill("Password", "x"), fill("Code", "y"), fill("Team", "z"), tick("I accept the terms")
    )
    assert await driver.page.evaluate("[p.value, c.value, t.value, a.checked]") == ["x", "y", "z", True]


async def test_type_sends_keys_to_the_focus_and_never_presses_a_control(show, pages):
    driver = await show(f"""{LOG}<div tabindex=0 onkeydown="log.push(event.key)">Canvas</div>
        <form method=post><input title=Code id=code value=A maxlength=4>
        <button type=button>Pay</button></form>
        <textarea title=Note id=note></textarea><iframe srcdoc="<input title=Inner>"></iframe>""")
    await perform(driver, click("Canvas"), TypeKeys(text="a b"), click("Code"), TypeKeys(text="12"))
    for text, words in [("3\n", "Use a press step"), ("345", 'shows "A123"')]:
        with fails(Code.ACTION_FAILED, words):
            await driver.act(TypeKeys(text=text))
    with fails(Code.ACTION_FAILED, "would press it"):
        await perform(driver, click("Pay"), TypeKeys(text="a b"))
    await perform(driver, click("Note"), TypeKeys(text="é\nb"), click("Inner"), TypeKeys(text="in"))
    assert await driver.page.evaluate("[log.join(''), note.value]") == ["a b", "é\nb"]
    assert await driver.act(read("Inner")) == "in" and not pages.posts


async def test_typed_text_is_an_entered_value_and_a_typed_secret_stays_secret(show, pages):
    pages.routes["/other"] = "<input title=Foreign>"
    driver = await show(f"""<input title=Amount onblur="value = 90"><input title=Token><button>Save</button>
        <iframe src={pages.other}/other></iframe>""")
    secret = TypeKeys(text="s3cret-token", secret=True)
    with fails(Code.ACTION_FAILED, "only into a field"):
        await driver.act(secret)
    with fails(Code.ORIGIN_BLOCKED, pages.other):
        await perform(driver, click("Foreign"), secret)
    with fails(Code.ACTION_FAILED, "holds a secret"):
        await perform(driver, click("Token"), secret, read("Token"))
    with fails(Code.BAD_VALUE, 'from "250" to "90"'):
        await perform(driver, click("Amount"), TypeKeys(text="250"), click("Save"))


async def test_a_refused_form_is_known_by_an_element_and_quoted_by_its_message(show):
    driver = await show(
        """<div id=why></div><div class=old>Earlier</div>
        <button onclick="why.innerText = 'Zu spät'">Go</button>
        <button>Stay</button>""",
        rejected_elements=("#why", ".old"),
    )
    for name, said in [("Stay", None), ("Go", "Zu spät"), ("Stay", None)]:
        await driver.act(click(name))
        assert await driver.rejection() == said
    driver.site = driver.site.model_copy(update={"rejected_elements": ("#[",)})
    with fails(Code.BAD_VALUE, "rejected_when"):
        await driver.act(Open(url="/"))


@pytest.mark.parametrize(
    "field",
    [
        "<p class=field_with_errors><label for=s>Subject</label></p><p class=field_with_errors>{}</p>",
        "<label for=s class=error>Subject <span class=required>*</span></label><span class=error>{}</span>",
    ],
)
async def test_a_refused_form_is_not_quoted_by_the_fields_label(show, pages, field):
    box = "<input id=s name=s value=x>"
    pages.routes["/save"] = f"""<div id=errorExplanation><ul><li>Subject is too short</ul></div>
        <form><div>{field.format(box)}</div></form>"""
    driver = await show(
        f"<form method=post action=/save><label>Subject {box}</label><button>Save</button></form>"
    )
    await perform(driver, fill("Subject", "x"), click("Save"))
    assert await driver.rejection() == "Subject is too short"


async def test_a_search_that_finds_nothing_does_not_offer_the_lists_notices(show, pages, widgets):
    pages.routes["/find"] = ""
    driver = await show(f"""{JQUERY}<link rel=stylesheet href=/lib/select2/dist/css/select2.min.css>
        <script src=/lib/select2/dist/js/select2.min.js></script>
        <label for=o>Order</label><select id=o></select>
        <script>$(o).select2({{width: 200, ajax: {{url: '/find?delay=50',
          processResults: () => ({{results: []}})}}}})
        </script>""")
    with fails(Code.TARGET_NOT_FOUND) as caught:
        await driver.act(select("Order", "99999"))
    assert str(caught.value).endswith('has no option "99999".')


async def test_a_row_is_found_by_its_cells_first_line_and_actions_off_the_screen_are_not_its_text(show):
    rows = "".join(
        f"<tr><td><b>{name}</b><div class=acts><button onclick='log.push(this.value)' value='{name}'>Edit"
        "</button> | <a href=#>View</a></div><td>Ada<br>Berg"
        for name in ("Report", "Plan 2")
    )
    driver = await show(f"""{LOG}<style>.acts {{position: relative; left: -9999em}} tr:hover .acts {{left: 0}}
        </style><table style="margin: 40px"><tr><th>Title<th>Author{rows}</table>""")
    titles = await perform(driver, hover("Report"), ReadTable(columns=("Title",), store_as="rows"))
    assert titles == [{"Title": "Report"}, {"Title": "Plan 2"}]
    await perform(driver, hover("Report"), click("Edit", row={"Title": "Report"}))
    assert await driver.page.evaluate("log") == ["Report"]
    for row, words in (({"Title": "Plan"}, "There is the row Plan 2"), ({"Author": "Berg"}, "No row has")):
        with fails(Code.ROW_NOT_FOUND, words):
            await driver.act(click("Edit", row=row, timeout=0.01))
