"""What is sent is what was entered."""

import pytest
from aiohttp import web

from deskhand.core.errors import Code
from deskhand.guardrails.requests.classification import BrowserRequest
from deskhand.playbooks.steps import Open, Press, Upload
from tests.support.pages import click, fails, fill, perform, select, target, tick
from tests.support.rig import until
from tests.support.sessions import SECRETS, seated

pytestmark = pytest.mark.integration

FORM = """<form method=post action=/save id=f>
<p><label>Amount <input name=amount id=amount value=100></label>
<p><label>Note <input name=note id=note></label>
<p><label>Plan <select name=plan id=plan><option>Free<option>Team<option>Firm</select></label>
<p><label><input type=checkbox name=gift id=gift> Gift</label>
<p><label><input type=radio name=ship value=air> Air</label>
<label><input type=radio name=ship value=sea id=sea> Sea</label>
<p><label>Level <input type=range name=level id=level></label>
<p><button type=button id=more>More</button> <button id=save>Save</button></form><div id=out></div>
<script>const send = (url, body) => fetch(url, {method: 'POST', body}).catch(() => {});%s</script>"""
AMOUNT, NOTE, MORE, SAVE = fill("Amount", "250"), fill("Note", "Call Ada"), click("More"), click("Save")
PLAN = select("Plan", "Team")


@pytest.fixture
async def seat(gated_chromium, pages):
    async with seated(gated_chromium, pages) as seat:
        seat.session.gate.agent_history.restrictions = None
        yield seat


async def run(seat, *steps):
    for step in steps:
        await seat.attempt(lambda step=step: seat.session.perform(step))


CHANGES = {
    "by a later choice": ("plan.onchange = () => amount.value = 25", [AMOUNT, PLAN], SAVE),
    "before a key": ("note.oninput = () => amount.value = 25", [AMOUNT, NOTE], Press(key="Enter")),
    "as the button goes down": ("onmousedown = () => amount.value = 25", [AMOUNT], SAVE),
    "back by a click": ("more.onclick = () => amount.value = 100", [AMOUNT, MORE], SAVE),
    "after a lookup": ("more.onclick = () => (note.value = 'Hi', send('/look'))", [NOTE, MORE], SAVE),
    "cleared unused": ("plan.onchange = () => note.value = ''", [NOTE, PLAN], SAVE),
    "drawn anew": ("plan.onchange = () => amount.outerHTML = amount.outerHTML", [AMOUNT, PLAN], SAVE),
    "a list": ("note.oninput = () => plan.value = 'Firm'", [PLAN, NOTE], SAVE),
    "a box": ("note.oninput = () => gift.checked = false", [tick("Gift"), NOTE], SAVE),
    "a radio button": ("note.oninput = () => sea.checked = true", [tick("Air"), NOTE], SAVE),
    "a slider": ("note.oninput = () => level.value = 3", [fill("Level", "70"), NOTE], SAVE),
    "before a choice that sends": (
        "note.oninput = () => amount.value = 25; plan.onchange = () => f.submit()",
        [AMOUNT, NOTE],
        PLAN,
    ),
}
SUGGESTS = """note.oninput = () => out.innerHTML = '<p role=option onclick="note.value = 17">Ada O.</p>'"""
NO_CHANGES = {
    "reformatted": ("onmousedown = () => amount.value = '$250.00'", [AMOUNT], {"amount": "$250.00"}),
    "entered again": ("plan.onchange = () => amount.value = 25", [AMOUNT, PLAN, tick("Gift"), AMOUNT], {}),
    "typed on": ("", [AMOUNT, Press(key="End"), Press(key="0")], {"amount": "2500"}),
    "a suggestion": (SUGGESTS, [NOTE, click("Ada O.")], {"note": "17"}),
    "cleared after use": ("more.onclick = () => note.value = ''", [NOTE, MORE], {"note": ""}),
    "a chip": ("plan.onchange = () => (note.before(note.value), note.value = '')", [NOTE, PLAN], {}),
    "a new line": ("more.onclick = () => (out.append(amount.value), f.reset())", [AMOUNT, MORE], {}),
    "sent already": ("more.onclick = () => (send('/add', new FormData(f)), f.reset())", [AMOUNT, MORE], {}),
    "removed": ("more.onclick = () => amount.remove()", [AMOUNT, MORE], {}),
    "another radio button": ("", [tick("Air"), tick("Sea")], {"ship": "sea"}),
    "another option": ("", [PLAN, select("Plan", "Firm")], {"plan": "Firm"}),
    "a click on the box": ("", [tick("Gift", "uncheck"), click("Gift")], {"gift": "on"}),
}


@pytest.mark.parametrize(("script", "steps", "last"), CHANGES.values(), ids=CHANGES)
async def test_a_value_that_the_page_has_changed_is_not_sent(seat, script, steps, last):
    await seat.show(FORM % script)
    await run(seat, *steps)
    with fails(Code.BAD_VALUE, "The page changed the field"):
        await run(seat, last)
    with fails(Code.BAD_VALUE):
        await run(seat, SAVE)
    assert not [write for write in seat.writes if write.url.endswith("/save")]


@pytest.mark.parametrize(("script", "steps", "sent"), NO_CHANGES.values(), ids=NO_CHANGES)
async def test_a_value_that_was_used_reformatted_or_entered_again_stops_nothing(seat, script, steps, sent):
    await seat.show(FORM % script)
    await run(seat, *steps, SAVE)
    assert seat.writes[-1].url.endswith("/save") and sent.items() <= seat.pages.posts[-1].items()


async def test_a_field_that_was_given_a_secret_is_recorded_by_its_name(seat):
    await seat.show(FORM % "f.onsubmit = () => { note.value = [...note.value].reverse().join('') }")
    await run(seat, AMOUNT, fill("Note", SECRETS["api_key"], secret=True), SAVE)
    assert seat.pages.posts[0]["note"] == SECRETS["api_key"][::-1]
    assert (seat.writes[0].fields["note"], seat.writes[0].fields["amount"]) == (
        ["${secret.api_key}"],
        ["250"],
    )


async def test_a_secret_is_scrubbed_in_the_format_that_its_field_gave_it(seat):
    seat.session.scrubber.add("card", "4917610000321")
    await seat.show(FORM % "note.onchange = () => note.value = note.value.match(/.{1,4}/g).join('-')")
    await run(seat, fill("Note", "4917610000321", secret=True))
    assert seat.session.scrubber.text("Card 4917-6100-0032-1") == "Card ${secret.card}"


@pytest.mark.parametrize(
    "upload",
    [
        "send(url, new FormData(f))",
        "fetch(url, {method: 'PUT', body: file, headers: {'X-Acl': 'private'}}).catch(() => {})",
        "send(url, await file.arrayBuffer())",
        "send(url, JSON.stringify({data: btoa(await file.text())}))",
    ],
)
async def test_a_file_that_is_kept_from_another_origin_fails_its_step(seat, pages, tmp_path, upload):
    (path := tmp_path / "note.txt").write_text("Dear Ada, here it is.")
    script = f"""f.insertAdjacentHTML('afterbegin', '<label>File <input type=file name=a id=a></label>');
        a.onchange = async () => {{
          const [url, file] = ['{pages.other}/bucket', a.files[0]]; await {upload}; send('/save') }}"""
    await seat.show(FORM % script)
    with fails(Code.ORIGIN_BLOCKED, "carried a file", f"add {pages.other} to origins"):
        await run(seat, Upload(target=target("File"), file=str(path)))
    assert not seat.writes and seat.session.dropped[0].carries_input


async def test_a_value_that_is_held_back_between_steps_fails_the_next_before_it_writes(seat, pages):
    page = await seat.show(FORM % "")
    await run(seat, NOTE)
    await page.evaluate(f"send('{pages.other}/notes', JSON.stringify({{text: note.value}}))")
    with fails(Code.ORIGIN_BLOCKED, "carried a value", "origins"):
        await run(seat, SAVE)
    assert not seat.writes


async def test_a_ping_that_carries_no_input_is_only_listed(seat, pages):
    page = await seat.show(FORM % "")
    await run(seat, fill("Amount", "1"), NOTE)
    await page.evaluate(f"send('{pages.other}/ping', 'v=1&page=/orders?q=Call%2520Ada')")
    await run(seat, SAVE)
    assert [write.carries_input for write in (*seat.session.dropped, *seat.writes)] == [False, True]


# Once the navigation has begun, the page is busy until the next page has been answered, and then polls.
LAST_MOMENT = """void fetch('/leaving').then(() => {
  fetch('/busy');
  for (const end = Date.now() + 400; Date.now() < end; );
  fetch('/poll?delay=400', {method: 'POST', body: new URLSearchParams('poll=1')});
  for (const end = Date.now() + 200; Date.now() < end; );
})"""


async def test_a_poll_of_a_page_that_is_being_replaced_is_not_sent(seat, pages):
    async def leaving(_):
        await until(lambda: "/next" in pages.gets)
        return web.Response()

    async def next_page(_):
        await until(lambda: "/busy" in pages.gets)
        script = "<script>fetch('/seen', {method: 'POST', body: new URLSearchParams('page=next')})</script>"
        return web.Response(text=script, content_type="text/html")

    pages.routes |= {"/leaving": leaving, "/next": next_page}
    await (await seat.show(FORM % "")).evaluate(LAST_MOMENT)

    async def open_next():
        await seat.session.perform(Open(url="/next"))
        await until(lambda: {"page": "next"} in pages.posts)

    await seat.attempt(open_next)
    assert pages.posts == [{"page": "next"}]
    assert [answer.state for answer in seat.session.answers] == ["answered"]


async def test_a_poll_of_a_closed_scratch_tab_is_not_sent_as_the_next_steps_write(seat, pages):
    await seat.show(FORM % "")
    session, poll = seat.session, BrowserRequest("POST", f"{pages.url}/poll")
    await session.use_scratch_tab(True)
    scratch = session.driver.tab.main_frame
    await session.use_scratch_tab(False)

    async def poll_late():
        return await session.gate.screen(poll, scratch).verdict

    assert not await seat.attempt(poll_late)
    await run(seat, SAVE)
    assert [write.url for write in seat.writes] == [f"{pages.url}/save"]


async def test_a_late_save_fails_its_step_only_if_no_write_has_carried_its_value(seat):
    await seat.show(FORM % "more.onclick = () => send('/add', new FormData(f))")
    gate, late = seat.session.gate, BrowserRequest("POST", f"{seat.pages.url}/draft", body=b"note=Call+Ada")
    gate.leaving_frames.add("old frame")

    async def save_late():
        gate.screen(late, "old frame")

    await run(seat, NOTE)
    with fails(Code.WRITE_BLOCKED, "its page was being left"):
        await seat.attempt(save_late)
    await run(seat, MORE)
    await seat.attempt(save_late)
    assert [write.carries_input for write in seat.session.dropped] == [True, False]


@pytest.mark.parametrize("text", ["if (a) {\n  b(\n}\n", ""])
async def test_a_code_editor_holds_exactly_what_was_entered(show, widgets, text):
    driver = await show("""<link rel=stylesheet href=/lib/codemirror/lib/codemirror.css>
        <script src=/lib/codemirror/lib/codemirror.js></script>
        <label for=e>Rule</label><textarea id=e>old line 1\nold line 2</textarea>
        <script>editor = CodeMirror.fromTextArea(e)</script>""")
    await perform(driver, fill("Rule", text))
    assert await driver.page.evaluate("editor.getValue()") == text


async def test_an_editor_that_cannot_be_read_back_fails(show):
    driver = await show("""<pre id=code>old</pre>
        <textarea aria-label=Rule style="width: 8px" oninput="code.append(event.data)"></textarea>""")
    with fails(Code.ACTION_FAILED, "cannot be read back"):
        await perform(driver, fill("Rule", "new"))
