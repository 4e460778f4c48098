import pytest
from aiohttp import web

from deskhand.browser.agent import panel, scripts
from deskhand.browser.agent.page_map import PageMapper
from deskhand.core.errors import Code
from deskhand.playbooks.steps import Open
from tests.support.pages import fails, fill, target
from tests.support.sessions import SECRETS, seated


@pytest.fixture
async def seat(gated_chromium, pages):
    async with seated(gated_chromium, pages) as seat:
        seat.run = lambda source, *args, **options: seat.attempt(
            lambda: scripts.evaluate(seat.session, source, args, **options)
        )
        yield seat


def each_of(tries):
    """One script that gives the value or the error of each expression."""
    calls = ", ".join(f"async () => {{ return {each} }}" for each in tries)
    return f"all = []; for (const f of [{calls}]) all.push(await f().catch((e) => `! ${{e.message}}`)); all"


async def test_scripts_of_every_form_read_and_work_the_page_under_a_strict_policy(seat, pages):
    html = """<title>Orders</title><script nonce=n>var app = {rows: [1]}; function save() {}
      addEventListener("input", (e) => (document.title = e.target.value))</script>
      <table><tr data-id=7><td><a href=/import/7>Ada</a><td>5</table><input id=q>
      <iframe srcdoc="<p>in"></iframe>"""
    policy = {"Content-Security-Policy": "script-src 'nonce-n'; require-trusted-types-for 'script'"}

    async def strict(_):
        return web.Response(text=html, content_type="text/html", headers=policy)

    pages.routes["/next"] = "<p class=n>Grace</p>"
    await seat.show(strict)
    forms = {
        "document.title;": "Orders",
        "(a, b) => a + b": 3,
        "(function () { return {a: undefined, b: [NaN, 1n]} })()": {"a": None, "b": [None, "1"]},
        "async function f() { await new Promise((r) => setTimeout(r, 1)); return new Set([1]) }": [1],
        "const a = 2; for (i = 0; i < 2; i++); a * i // four": 4,
        "if (arguments[0]) return 'early'; 'late'": "early",
        "const a = await 5\na + 1": 6,
        "q.localName": "input",
    }
    for source, value in forms.items():
        assert await seat.run(source, 1, 2) == value, source
    reads = {
        "[...document.querySelectorAll('tr')]"
        ".map((r) => [{...r.dataset}, ...Array.from(r.cells, (c) => c.innerText)])": [
            [{"id": "7"}, "Ada", "5"]
        ],
        "document.querySelector('a[href^=\"/import\"]').pathname": "/import/7",
        "[window.app.rows, document.body instanceof HTMLElement, typeof nothing]": [[1], True, "undefined"],
        "document.querySelector('iframe').contentWindow.document.body.textContent": "in",
        "new DOMParser().parseFromString(await (await fetch('/next')).text(), 'text/html')"
        ".querySelector('.n')": '<p class="n">Grace</p>',
        "Object.fromEntries(new URL('http://a/?b=1').searchParams)": {"b": "1"},
        "(q = document.getElementById('q'),"
        "Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value').set.call(q, 'set'),"
        "q.dispatchEvent(new Event('input', {bubbles: true})), document.title)": "set",
    }
    assert await seat.run(each_of(reads)) == list(reads.values())
    failures = {"null.a": "TypeError", "1 +": "SyntaxError", "save()": "function of the page"}
    failures |= {"a = []; a.push(a); a": "nested over", "'a'.repeat(6e6)": "Return less"}
    for source, words in failures.items():
        with fails(Code.ACTION_FAILED, words):
            await seat.run(source)
    edits = ["q.before('Saved')", "q.remove()", "q.hidden = true", "q.classList.add('a')", "q.style.top = 0"]
    edits += ["document.links[0].textContent = 'Saved'", "document.createElement('p').append(q)"]
    *refused, kept = await seat.run(
        each_of([*edits, "(q.value = 'typed', q.click(), q.value)"]), checked=True
    )
    assert all("not edit it" in each for each in refused) and kept == "typed"


async def test_a_script_that_never_ends_is_stopped_and_leaves_nothing_running(seat, pages):
    await seat.show("<title>Alive</title>")
    with fails(Code.ACTION_FAILED, "ran for over 0.2s"):
        await seat.run("await 0; while (true) await 0", timeout=0.2)
    await seat.run("setInterval(() => (document.title = 'Left'), 5)")
    pause = "await new Promise((resolve) => setTimeout(resolve, 50))"
    assert await seat.run(f"document.title = 'Alive'; {pause}; document.title") == "Alive"


async def test_a_script_cannot_read_a_secret_in_any_encoding(seat, pages):
    key, heard = SECRETS["api_key"], []

    async def api(request):
        heard.append(request.headers.get("Authorization"))
        return web.json_response(
            {"echo": request.headers["Cookie"], "key": key, "access_token": "fresh-t0ken"}
        )

    pages.routes["/api"] = api
    await seat.show(f"""<form><input type=password name=p aria-label=Password>
      <input type=password id=old value=s1te-given><input name=code aria-label=Code></form>
      <p id=k title={key} style="text-transform: uppercase">{key}</p><a href=/?k={key}></a>
      <template><p></p></template>
      <script>document.cookie = "sid=c00kie-value"; localStorage.auth = '{{"token": "st0red-token"}}';
      var config = {{key: "{key}", token: "mem0ry-token"}}</script>""")
    await seat.attempt(lambda: seat.session.perform(fill("Password", SECRETS["password"], secret=True)))
    await seat.attempt(lambda: seat.session.perform(fill("Code", "492817", secret=True)))
    reads = [
        "[...document.forms[0].elements].map((e) => [e.value, e.cloneNode().value, e.getAttribute('value')])",
        "[...new FormData(document.forms[0])]",
        "document.documentElement.outerHTML + document.body.innerText",
        "[k.firstChild.data, k.attributes.title.value]",
        "(k.prepend('${secret.'), k.append('}'), k.textContent)",
        "atob(atob(btoa(btoa(document.links[0])))) + new URLSearchParams([[document.links[0], '']])",
        "[document.cookie, {...localStorage}, window.config, RegExp.input, RegExp.lastMatch]",
        "await (await fetch('/api',"
        "{headers: {Authorization: 'Bearer ' + JSON.parse(localStorage.auth).token}})).text()",
    ]
    start = "const k = document.getElementById('k');"
    seen = (await seat.run(f"{start} [...JSON.stringify([{', '.join(reads)}])].reverse().join(' ')"))[::-2]
    html, text = await scripts.get_html(seat.session), await scripts.get_text(seat.session)
    assert "${secret.api_key}" in seen
    assert "${secret.api_key}" in text
    for secret in (*SECRETS.values(), "s1te-given", "c00kie-value", "st0red-token"):
        assert secret.lower() not in (seen + html + text).lower()
    assert not [each for each in ("492817", "fresh-t0ken") if each in seen]
    assert "mem0ry" not in await seat.run("[...config.token].join('')")
    assert heard == ["Bearer st0red-token"]
    with fails(Code.ACTION_FAILED, "holds a secret"):
        await scripts.get_text(seat.session, target("Password"))

    ways_round = [
        "k.firstChild.splitText(3)",
        "document.createRange()",
        "document.evaluate('//p', document)",
        "document.querySelector('[title^=\"sk-L\"]')",
        "k.matches('[\\\\74itle^=s]')",
        "fetch('/api', {headers: {Range: 'bytes=0-3'}})",
        "document.getElementById('old').type = 'text'",
        "(() => {}).constructor('return this')()",
        "(async function* () {}).constructor('yield this')()",
        "eval('1')",
        "String.prototype.replace = function () { return this }",
        "Object.getPrototypeOf([].values()).next = null",
        "k.setAttribute('onclick', '1')",
        "k.innerHTML = '<img src=x onerror=1>'",
        "k.attributes.title.textContent = 'a'",
        "k.append(document.createElement('script'))",
        "k.append(Object.assign(document.createElement('p'), {innerHTML: '<b onclick=1>'}))",
        "document.querySelector('template').content.firstChild.innerHTML = '<b onclick=1>'",
        "document.forms[0].name = 'activeElement'",
        "document.scripts[0].append('1')",
        "location.href = 'javascript:1'",
        "new Worker('/api')",
        "document.cookie = 'sid=other'",
        "window.__deskhand('[]')",
        "(function () { return this })().document",
    ]
    outcomes = await seat.run(f"{start} {each_of(ways_round)}")
    assert [way for way, it in zip(ways_round, outcomes, strict=True) if not str(it).startswith("! ")] == []
    with fails(Code.ACTION_FAILED, "SyntaxError"):
        await seat.run("import('/api')")


async def test_what_a_script_sends_passes_the_gate_and_stays_on_the_site(seat, pages):
    await seat.show("""<form method=post action=/save><input name=a><button>Save</button></form>
      <button id=d onclick="fetch('/x', {method: 'POST'})">Delete order</button>""")
    await seat.run("void fetch('/save', {method: 'POST', body: new URLSearchParams({a: 'unawaited'})})")
    assert pages.posts == [{"a": "unawaited"}]
    assert seat.session.acted
    assert seat.session.gate.allowed_hosts.holds_model_text
    with fails(Code.ACTION_FAILED, "outside the site"):
        await seat.run("(other) => fetch(other + '/leak')", pages.other)
    with fails(Code.ORIGIN_BLOCKED):
        await seat.run("(other) => { location.href = other + '/leak' }", pages.other)
    with fails(Code.ACTION_FAILED, "cannot press it"):
        await seat.run("document.getElementById('d').click()")
    seat.refusing = True
    for source in (
        "fetch('/save', {method: 'POST'})",
        "navigator.sendBeacon('/save', 'a')",
        "document.forms[0].submit()",
    ):
        with fails(Code.WRITE_BLOCKED):
            await seat.run(source)
    assert len(pages.posts) == 1
    seat.refusing = False
    await seat.run("document.forms[0].a.value = 'form'; document.querySelector('button').click()")
    assert pages.posts[1:] == [{"a": "form"}]
    assert "/leak" not in pages.gets


async def test_the_panel_shows_text_as_text_takes_no_click_and_is_never_seen_by_the_model(seat, pages):
    page, session = await seat.show("<title>T</title><p>Orders</p>"), seat.session
    bare = await session.driver.screenshot()
    panel.log(session, "<img src=/tag> started")
    await page.wait_for_selector("deskhand-panel")
    await seat.attempt(lambda: session.perform(Open(url="/?again")))
    box = await (await page.wait_for_selector("deskhand-panel")).bounding_box()
    assert await page.screenshot() != bare
    assert await page.evaluate("b => document.elementFromPoint(b.x + 9, b.y + 9).localName", box) == "html"
    assert await session.driver.screenshot() == bare
    assert (await PageMapper(session.driver, str).map()).lines[1:] == ("Orders",)
    assert await scripts.get_text(session) == "Orders"
    assert await scripts.get_title(session) == "T"
    assert "panel" not in await scripts.get_html(session) + await seat.run(
        "document.documentElement.outerHTML"
    )
    assert "/tag" not in pages.gets
    await page.wait_for_selector("deskhand-panel")
    await session.driver.agent_cleanup.aclose()
    assert not await page.query_selector("deskhand-panel")
