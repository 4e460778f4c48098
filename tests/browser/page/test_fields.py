# ruff: noqa: E501
import pyotp
import pytest

from deskhand.core.errors import Code
from deskhand.playbooks.steps import Press
from tests.support.pages import click, expect, fails, fill, perform, read, select

pytestmark = pytest.mark.integration

JQUERY = "<script src=/lib/jquery/dist/jquery.min.js></script>"
SELECT2 = f"""{JQUERY}<script src=/lib/select2/dist/js/select2.min.js></script>
    <link rel=stylesheet href=/lib/select2/dist/css/select2.min.css>"""
FLATPICKR = """<script src=/lib/flatpickr/dist/flatpickr.min.js></script>
    <link rel=stylesheet href=/lib/flatpickr/dist/flatpickr.min.css>"""
REACT = "<div id=app></div><script src=/lib/react-bundle.js></script><script>const h = React.createElement</script>"


def form(fields):
    return f"<form method=post action=/save>{fields}<p><button>Save</button></form>"


async def test_text_reaches_the_site_as_it_was_given(show, pages):
    text = 'O\'Neil "x" & y/../z ${secret.password} =1+1 Müller 你好'
    driver = await show(
        form("""<input title=A name=a value=old><textarea title=B name=b>old</textarea>
        <input title=C name=c value=old><input title=D name=d type=date><input title=E name=e type=number value=3>
        <input title=F name=f onkeydown=""><input title=G name=g>""")
    )
    await perform(
        driver,
        fill("A", text),
        fill("B", "one\ntwo"),
        fill("C", ""),
        fill("D", "2027-03-04", format="D/M/YY"),
    )
    await perform(
        driver, fill("E", "12"), fill("F", text), fill("G", "2027-03-04", format="DD.MM.YYYY"), click("Save")
    )
    assert pages.posts == [
        {"a": text, "b": "one\r\ntwo", "c": "", "d": "2027-03-04", "e": "12", "f": text, "g": "04.03.2027"}
    ]


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("maxlength=3", 'shows "125", not "1250"'),
        ('onblur="value = Math.min(value, 100)"', 'shows "100"'),
        ("oninput=\"value = (value.replace(/\\D/g, '') / 100).toFixed(2)\"", 'shows "12.50"'),
        ('type=number oninput="setTimeout(() => {}, 500)" onblur="value = 100"', 'shows "100"'),
        ("readonly", "is read-only"),
    ],
)
async def test_a_value_that_the_page_refuses_or_changes_fails_the_step(show, field, words):
    driver = await show(f"<label>Amount <input {field}></label>")
    with fails(Code.ACTION_FAILED, words):
        await driver.act(fill("Amount", "1250", timeout=0.1))


async def test_a_secret_is_never_quoted_read_shown_or_typed_on_another_site(show, pages):
    pages.routes["/foreign"] = "<input title=Token>"
    driver = await show(f"""<input title=Pin maxlength=3><input title=Key id=key style="outline:0;caret-color:#0000">
        <iframe src={pages.other}/foreign></iframe>""")
    with fails(Code.ACTION_FAILED) as caught:
        await driver.act(fill("Pin", "hunter2", secret=True))
    assert "hun" not in caught.value.error.model_dump_json()
    with fails(Code.ORIGIN_BLOCKED, pages.other):
        await driver.act(fill("Token", "hunter2", secret=True))
    assert await driver.page.frames[1].input_value("input") == ""
    images = []
    for secret in ("hunter2", "swordfi"):
        await driver.act(fill("Key", secret, secret=True))
        images.append(await driver.screenshot())
    assert images[0] == images[1]
    with fails(Code.ACTION_FAILED, "holds a secret"):
        await driver.act(read("Key"))


async def test_a_one_time_code_is_spread_over_six_boxes(show, pages):
    boxes = "<input name=c maxlength=1 size=1 oninput='nextElementSibling?.focus()'>" * 6
    driver = await show(f"<fieldset><legend>Code</legend>{boxes}</fieldset>")
    seed = pyotp.random_base32()
    await driver.act(fill("Code", seed, totp=True))
    code = await driver.page.evaluate(
        "[...document.querySelectorAll('input')].map(box => box.value).join('')"
    )
    assert pyotp.TOTP(seed).verify(code, valid_window=2)


async def test_a_field_that_follows_another_after_a_pause_is_ready_for_save(show, pages):
    follow = "setTimeout(() => form.total.value = 3 * value, 240)"
    driver = await show(form(f'<input title=Quantity oninput="{follow}"><input name=total readonly>'))
    await perform(driver, fill("Quantity", "7"), click("Save"))
    assert pages.posts == [{"total": "21"}]


async def test_suggestions_stay_open_after_a_fill(show):
    driver = await show("""<input title=Town oninput="setTimeout(() => s.hidden = false, 200)" onblur="s.remove()">
        <p id=s hidden>Paris</p>""")
    await perform(driver, fill("Town", "Par"), expect("Paris"))


async def test_inputmask(show, pages, widgets):
    driver = await show(
        form("""<input title=Phone name=p id=p value=1112223333><input title=Price name=m id=m>
        <input title=Day name=d id=d>""")
        + """<script src=/lib/inputmask/dist/inputmask.min.js></script><script>
        Inputmask('(999) 999-9999').mask(p); Inputmask('currency').mask(m); Inputmask('99/99/9999').mask(d)</script>"""
    )
    with fails(Code.ACTION_FAILED, "555"):
        await driver.act(fill("Phone", "555123"))
    await perform(driver, fill("Phone", "5551234567"), fill("Price", "1250.5"))
    await perform(driver, fill("Day", "2027-03-04", format="DD/MM/YYYY"), click("Save"))
    assert pages.posts == [{"p": "(555) 123-4567", "m": "1,250.50", "d": "04/03/2027"}]


async def test_flatpickr(show, pages, widgets):
    driver = await show(
        FLATPICKR
        + form("""<label for=a>From</label><input name=a id=a>
        <label for=b>To</label><input name=b id=b><label for=c>Due</label><input name=c id=c>""")
        + """<script>
        flatpickr(a, {minDate: '2027-01-01'}); flatpickr(b, {altInput: true});
        flatpickr(c, {allowInput: true, dateFormat: 'd/m/Y'})</script>"""
    )
    with fails(Code.ACTION_FAILED, "2020-01-01"):
        await driver.act(fill("From", "2020-01-01"))
    await perform(driver, fill("From", "2027-03-04"), fill("To", "2027-03-05"))
    await perform(driver, fill("Due", "2027-03-06", format="DD/MM/YYYY"), click("Save"))
    assert pages.posts == [{"a": "2027-03-04", "b": "2027-03-05", "c": "06/03/2027"}]


async def test_quill(show, widgets):
    driver = await show("""<script src=/lib/quill/dist/quill.js></script>
        <link rel=stylesheet href=/lib/quill/dist/quill.snow.css><label>Body</label><div id=e><p>Old<p>text</div>
        <script>quill = new Quill(e, {theme: 'snow'})</script>""")
    assert await perform(driver, fill("Body", "Dear Ada,\nthanks."), read("Body")) == "Dear Ada,\nthanks."
    assert await driver.page.evaluate("quill.getText()") == "Dear Ada,\nthanks.\n"


async def test_an_editor_in_a_frame_is_filled_by_its_textareas_label(show):
    driver = await show("""<div><label for=t>Body</label><textarea id=t hidden></textarea>
        <div><iframe srcdoc="<body contenteditable><p>Old"></iframe></div></div>""")
    await driver.act(fill("Body", "New"))
    assert await driver.page.frames[1].inner_text("body") == "New"


async def test_controlled_react_and_vue_inputs(show, widgets):
    driver = await show(
        REACT
        + """<div id=v><input title=Town v-model=town><select title=Size v-model=size>
        <option>S<option>L</select><p>Vue has {{town}} {{size}}</p></div>
        <script src=/lib/vue/dist/vue.global.prod.js></script><script>
        Vue.createApp({data: () => ({town: 'x', size: 'S'})}).mount('#v');
        createRoot(app).render(h(() => {
          const [name, setName] = React.useState('x'), [day, setDay] = React.useState('');
          return [h('input', {title: 'Name', value: name, onChange: e => setName(e.target.value)}),
            h('input', {title: 'Day', type: 'date', value: day, onChange: e => setDay(e.target.value)}),
            h('input', {title: 'Fixed', value: 'x', onChange() {}}), h('p', {}, `React has ${name} ${day}`)];
        }))</script>"""
    )
    await perform(driver, fill("Name", "Ada"), fill("Day", "2027-03-04"), expect("React has Ada 2027-03-04"))
    await perform(driver, fill("Town", "Oslo"), select("Size", "L"), expect("Vue has Oslo L"))
    with fails(Code.ACTION_FAILED, 'shows "x"'):
        await driver.act(fill("Fixed", "y"))


async def test_native_lists_and_radio_groups(show, pages):
    driver = await show(
        form("""<label>Status <select name=s><option>Unpaid<option value=p>Paid</select></label>
        <select title=Stuck onchange="selectedIndex = 0"><option>A<option>B</select><fieldset><legend>Speed</legend>
        <label><input type=radio name=r value=1 checked>Slow</label><label><input type=radio name=r value=2>Fast</label>
        </fieldset>""")
    )
    with fails(Code.TARGET_NOT_FOUND, 'no option "Payd"', '"Paid"'):
        await driver.act(select("Status", "Payd", timeout=0.1))
    with fails(Code.ACTION_FAILED, "refused"):
        await driver.act(select("Stuck", "B"))
    assert await perform(driver, select("Status", "paid"), select("Speed", "Fast"), read("Speed")) == "Fast"
    await driver.act(click("Save"))
    assert pages.posts == [{"s": "p", "r": "2"}]


async def test_a_list_that_sends_its_form_on_change_has_done_so_when_the_step_returns(show, pages):
    driver = await show(
        form("<select title=Size name=s onchange='form.submit()'><option>S<option>L</select>")
    )
    await driver.act(select("Size", "L"))
    assert (pages.posts, driver.url) == ([{"s": "L"}], f"{pages.url}/save")


async def test_select2(show, pages, widgets):
    options = "".join(f"<option value={n}>Item {n}" for n in range(300))
    driver = await show(
        SELECT2
        + form(f"""<label for=a>Item</label><select id=a name=a>{options}</select>
        <label for=b>Order</label><select id=b name=b style="width:200px"></select>
        <label for=c>Tags</label><select id=c name=c multiple style="width:200px"><option>Red<option>Dark red</select>""")
        + """<script>$('#a, #c').select2(); $('#b').select2({minimumInputLength: 1, ajax: {delay: 100, transport: ({data}, done) => {
          fetch('/?delay=50').then(() => done({results: [420, 42].filter(n => `${n}`.includes(data.term))
            .map(id => ({id, text: `Order ${id}`}))})) }}})</script>"""
    )
    with fails(Code.TARGET_NOT_FOUND, 'no option "Order 7"'):
        await driver.act(select("Order", "Order 7"))
    await perform(
        driver, select("Item", "Item 25"), select("Order", "Order 42"), select("Tags", "Red"), click("Save")
    )
    assert pages.posts == [{"a": "25", "b": "42", "c": "Red"}]


async def test_react_select(show, pages, widgets):
    driver = await show(
        REACT
        + """<script>
        const options = ['Niger', 'Nigeria', 'Norway'].map(label => ({label, value: label}));
        const loadOptions = term => fetch('/?delay=50').then(() => options.filter(o => o.label.includes(term)));
        createRoot(app).render(h('form', {method: 'post'},
          h('label', {htmlFor: 'a'}, 'From'), h(Select, {inputId: 'a', name: 'a', options}),
          h('label', {}, 'To'), h(AsyncSelect, {name: 'b', loadOptions}),
          h(Select, {'aria-label': 'Via', name: 'c', options, isSearchable: false}), h('button', {}, 'Save')))</script>"""
    )
    await perform(driver, select("From", "Niger"), select("To", "Nigeria"), select("Via", "Norway"))
    assert await driver.act(read("From")) == "Niger"
    await driver.act(click("Save"))
    assert pages.posts == [{"a": "Niger", "b": "Nigeria", "c": "Norway"}]


async def test_a_list_with_no_roles_and_one_that_draws_only_what_is_in_view(show):
    driver = await show("""<p>Green</p><div><label>Colour</label><div tabindex=0 id=c onclick="m.hidden = false">Pick</div>
        <ul id=m hidden onclick="c.textContent = event.target.textContent; m.hidden = true"><li>Red<li>Green</ul></div>
        <button role=combobox aria-label=Seat aria-controls=l id=s onclick="l.hidden = false; draw()">None</button>
        <div role=listbox id=l hidden style="height:200px;overflow:auto" onscroll="draw()"
          onclick="s.textContent = event.target.textContent; l.hidden = true"><div id=i style="height:4000px;position:relative"></div></div>
        <script>const draw = () => i.innerHTML = Array.from({length: 11}, (_, n) => n + Math.floor(l.scrollTop / 20))
          .map(n => `<div role=option style="position:absolute;top:${n * 20}px">Seat ${n}</div>`).join('')</script>""")
    await perform(driver, select("Colour", "Green"), select("Seat", "Seat 150"))
    assert await driver.page.evaluate("[c.textContent, s.textContent]") == ["Green", "Seat 150"]


async def test_enter_goes_to_the_field_that_was_filled(show, pages):
    driver = await show(form("<input title=Day name=d class=datepicker>"))
    await perform(driver, fill("Day", "2027-03-04"), Press(key="Enter"))
    assert pages.posts == [{"d": "2027-03-04"}]


async def test_text_does_not_follow_the_focus_into_another_field(show):
    driver = await show("""<input title=User id=user>
        <input title=Pin id=pin onkeyup="user.focus(); onkeyup = null">""")
    await driver.act(fill("Pin", "1234", secret=True))
    assert await driver.page.evaluate("[user.value, pin.value]") == ["", "1234"]


async def test_a_calendar_that_stays_open_is_closed_when_it_covers_the_next_control(show, pages):
    driver = await show(
        form("""<input title=Day name=d role=combobox onfocus="c.hidden = false">
        <div id=c hidden style="position:absolute;width:300px;height:300px">March</div>
        <script>onmousedown = () => c.hidden = true</script>""")
    )
    await perform(driver, fill("Day", "2027-03-04"), click("Save"))
    assert pages.posts == [{"d": "2027-03-04"}]


async def test_a_picker_that_opens_as_a_dialog_is_searched_in_its_own_box(show):
    driver = await show("""<label>Director <input id=own onclick="picker.hidden = false; draw('')"></label>
        <div id=picker hidden style="position: fixed; inset: 0; background: white">
        <input oninput=draw(this.value)><ul id=hits></ul></div><script>
        const names = ["Ada", "Bo", "Cy", "Di"];
        const draw = (text) => hits.innerHTML = names.filter((name) => name.includes(text)).slice(0, 2)
          .map((name) => `<li><a href=# onclick="own.value = this.text; picker.hidden = true">${name}</a>`).join("");
        </script>""")
    await driver.act(select("Director", "Di"))
    assert await driver.page.input_value("#own") == "Di"


TICKS = {
    "class": "<a onclick=\"this.classList.toggle('checked')\"><span>{}</span></a>",
    "aria": "<div role=menuitemcheckbox onclick=\"this.ariaChecked = this.ariaChecked != 'true'\">{}</div>",
    "box": "<label><input type=checkbox><span>{}</span></label>",
}


@pytest.mark.parametrize("kind", TICKS)
async def test_an_option_in_a_menu_of_ticks_is_ticked_and_never_unticked(show, kind):
    options = "".join(f"<li>{TICKS[kind].format(name)}" for name in ("bug", "urgent"))
    driver = await show(f"""<button aria-haspopup=true onclick="menu.hidden = !menu.hidden">Labels</button>
        <ul id=menu hidden>{options}</ul>""")
    for _ in range(2):
        await perform(driver, select("Labels", "urgent"), click("Labels"))
        ticked = driver.page.locator("li:has(.checked, [aria-checked=true], :checked)")
        assert await ticked.all_text_contents() == ["urgent"]


async def test_an_option_that_is_only_highlighted_is_not_taken_for_chosen(show):
    driver = await show("""<button aria-haspopup=true onclick="menu.hidden = false">Labels</button>
        <ul id=menu hidden><li role=option class=checked>bug<li role=option class=selected aria-selected=true>urgent</ul>""")
    with fails(Code.ACTION_FAILED, "refused the choice"):
        await driver.act(select("Labels", "urgent"))


async def test_choosing_the_sole_choice_again_closes_its_menu(show):
    driver = await show("""<button aria-haspopup=true onclick="menu.hidden = false">Sort<b>: Newest</b></button>
        <ul id=menu hidden onclick="this.hidden = true"><li role=menuitemradio aria-checked=true>Newest</ul>""")
    await driver.act(select("Sort: Newest", "Newest"))
    assert await driver.page.is_hidden("#menu")


async def test_a_label_over_a_list_and_a_text_field_names_both(show):
    def row(name):
        return f"<div><label>{name}</label><select name={name}_is><option>Has<option>Is</select><input name={name}></div>"

    driver = await show(form(row("Name") + row("City")))
    await perform(driver, select("City", "Is"), fill("City", "Oslo"))
    values = await driver.page.evaluate("Object.fromEntries(new FormData(document.forms[0]))")
    assert values == {"Name_is": "Has", "Name": "", "City_is": "Is", "City": "Oslo"}


async def test_a_list_may_show_its_prompt_again_only_if_it_has_added_a_field(show):
    driver = await show("""<select title=Add onchange="owner.hidden = value != 'Owner'; selectedIndex = 0">
        <option value="">field…<option>Owner<option>State</select><input id=owner title=Owner hidden>""")
    with fails(Code.ACTION_FAILED, "refused the choice"):
        await driver.act(select("Add", "State"))
    await perform(driver, select("Add", "Owner"), fill("Owner", "Ada"))
    assert await driver.page.input_value("#owner") == "Ada"


async def test_a_native_date_field_says_which_form_it_takes(show):
    driver = await show("<input type=date title=Due>")
    with fails(Code.ACTION_FAILED, "in the form 2027-03-31"):
        await driver.act(fill("Due", "08/22/2019"))
