"""Runs take codes and links from a real IMAP server."""

import asyncio
import shutil
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage

import pytest
from aiohttp import web

from deskhand.activities.mail.imap import Folder
from deskhand.activities.mail.parsing import USUAL_CODE, codes_in, links_in, mismatch
from deskhand.guardrails.secret_links import secret_parts
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.site import Mailbox, Site
from deskhand.playbooks.steps import Email
from deskhand.runs.emails import sending_steps
from tests.support.rig import until, write_site
from tests.workflows.mail.conftest import SENDER, free_port

SITE = """
url: ${env.SHOP_URL}
mailbox: {server: "imap://127.0.0.1:%d", username: robot@example.com, password: "${secret.mail}"}
"""
LOGIN = """
login:
  steps:
    - open: /login
    - click: Send
    - {ask: Code, as: code, email: {from: no-reply@shop.example.com%s}}
    - %s
  signed_in_when: Log out
"""
BY_CODE = LOGIN % ("", '{fill: Code, with: "${code}"}\n    - click: Verify')
BY_LINK = LOGIN % (", link: /verify", 'open: "${code}"')
HOME = "steps: [{open: /, expect: Log out}]"
ASK = "steps: [{open: /login}, {ask: Code, as: code, email: {from: no-reply@shop.example.com}, expires: %s}]"
TOKEN = "Zk93hq7Lw2mX0pTa"


def html(text, **options):
    return web.Response(text=text, content_type="text/html", **options)


@pytest.fixture
def start(rig, pages, imap, monkeypatch):
    """The playbooks are the worker's own, as they must be for it to read the mailbox."""
    monkeypatch.setenv("DESKHAND_SECRET_SHOP_MAIL", imap.password)
    monkeypatch.setenv("SHOP_URL", pages.url)
    pages.routes["/login"] = "<form method=post action=/send><button>Send</button></form>"

    async def start(playbook, login="", *, port=imap.port, folder=rig.settings.playbooks):
        playbooks = write_site(folder, SITE % port + login, job=playbook)
        return await rig.start(playbooks, pages.url, playbook="job")

    yield start
    shutil.rmtree(rig.settings.playbooks, ignore_errors=True)


def second_factor(pages, send, right):
    """The site sends its email before it answers the click, and signs in only with the right code."""

    async def sending(_):
        await asyncio.to_thread(send)
        return html(
            "<form method=post action=/verify><label>Code <input name=code></label><button>Verify</button>"
        )

    async def verify(request):
        if (await request.post() or request.query).get("code") != right:
            return html("Wrong code")
        return html("", status=303, headers={"Location": "/", "Set-Cookie": "in=1"})

    async def home(request):
        return html("Log out" if request.cookies.get("in") else "Signed out")

    pages.routes |= {"/send": sending, "/verify": verify, "/": home}


async def all_that_is_kept(rig, result):
    record = await rig.runs.store.record(result.run_id)
    return record.model_dump_json() + "".join(map(str, await rig.events(result.run_id)))


async def waits_for_email(rig, handle):
    async def look():
        return (await rig.runs.get(handle.id)).summary == f"Waiting for an email from {SENDER}."

    await until(look)


@pytest.mark.integration
async def test_a_login_takes_its_code_and_not_an_old_one_or_another_senders(rig, run, pages, imap):
    def send():
        imap.deliver("<style>p {color: #333333}</style><p>Your code: <b>482</b>913</p>", html=True)
        imap.deliver("Your code is 222222", sender=f'"{SENDER}" <someone@example.org>')
        imap.deliver("Your code is 333333", age=3600)
        imap.deliver("There was a new sign-in.")

    imap.deliver("Your code is 111111")
    second_factor(pages, send, "482913")
    result = await run(HOME, BY_CODE)
    assert (result.status, result.decisions, pages.posts) == ("succeeded", (), [{}, {"code": "482913"}])
    assert f"take the code in an email from {SENDER}" in [each.action for each in result.actions]
    kept = await all_that_is_kept(rig, result)
    assert "482913" not in kept.replace(".482913", "") and imap.password not in kept
    with imap.connect() as client:
        client.select(readonly=True)
        assert client.search(None, "SEEN")[1] == [b""]


@pytest.mark.integration
async def test_a_login_opens_its_link_which_stays_secret(rig, run, pages, imap):
    links = [
        f"{pages.url}/verify?from=email&amp;code={TOKEN}",
        f"{pages.url}/help",
        "https://example.org/verify",
    ]
    text = "".join(f"<a href='{each}'>Here</a>" for each in links)
    second_factor(pages, lambda: imap.deliver(text, html=True), TOKEN)
    result = await run("steps: [{open: /}, {expect: Absent, timeout: 0.2s}]", BY_LINK)
    assert (result.error.code, result.error.details["url"]) == ("check_failed", f"{pages.url}/")
    assert f"/verify?from=email&code={TOKEN}" in pages.gets
    assert TOKEN not in await all_that_is_kept(rig, result)


@pytest.mark.integration
async def test_one_message_serves_one_run_and_none_that_was_stopped(rig, start, imap):
    stopped = await start(ASK % "60s")
    await waits_for_email(rig, stopped)
    await rig.runs.stop(stopped.id)
    assert (await rig.runs.result(stopped)).status == "stopped"
    handles = [await start(ASK % "60s" + f"\nlock: '{lock}'") for lock in "ab"]
    for handle in handles:
        await waits_for_email(rig, handle)
    results = [asyncio.ensure_future(rig.runs.result(each)) for each in handles]
    imap.deliver("Your code is 555555")
    (first,), (second,) = await asyncio.wait(results, return_when=asyncio.FIRST_COMPLETED)
    await waits_for_email(rig, handles[results.index(second)])
    imap.deliver("Your code is 666666, or else 777777")
    assert (first.result().status, (await second).error.code) == ("succeeded", "mailbox_error")
    assert "2 different codes" in second.result().summary and "666666" not in second.result().summary


@pytest.mark.integration
async def test_a_wait_that_expires_says_what_it_passed_over(run, pages, imap):
    second_factor(pages, lambda: imap.deliver("Code 123456", sender="other@example.org"), "")
    result = await run(HOME, BY_CODE.replace("as: code,", "as: code, expires: 0.5s,"))
    assert result.error.code == "no_email" and "passed over: 1 from another sender." in result.summary


@pytest.mark.integration
async def test_a_mailbox_that_cannot_be_read_fails_the_run_before_the_site_sends(
    run, pages, tmp_path, monkeypatch
):
    strange = await run(HOME, BY_CODE, folder=tmp_path)
    closed = await run(HOME, BY_CODE, port=free_port())
    monkeypatch.setenv("DESKHAND_SECRET_SHOP_MAIL", "wrong")
    refused = await run(HOME, BY_CODE)
    monkeypatch.delenv("DESKHAND_SECRET_SHOP_MAIL")
    missing = await run(HOME, BY_CODE)
    assert "its own site.yaml" in strange.summary and "Connection refused" in closed.summary
    assert "the password in the secret mail" in refused.summary
    assert (missing.error.code, pages.posts) == ("missing_secret", [])


def message(text, subject="Hello", **options):
    made = EmailMessage()
    made["Subject"] = subject
    made.set_content(text, **options)
    return made.as_bytes()


@pytest.mark.parametrize(
    ("raw", "pattern", "codes"),
    [
        (message("Call 0123456789, see https://x.example/123456, order A654321."), USUAL_CODE, set()),
        (message("Enter 123456.", "123456 is your code"), USUAL_CODE, {"123456"}),
        (message("コードは123456です", charset="iso-2022-jp", cte="base64"), USUAL_CODE, {"123456"}),
        (message("<td>Code</td><td>123&#8203;456</td><td>2030</td>", subtype="html"), USUAL_CODE, {"123456"}),
        (message("Ticket 999999. Code: AB-12CD"), r"Code: ([\w-]+)", {"AB-12CD"}),
    ],
)
def test_codes(raw, pattern, codes):
    assert codes_in(raw, pattern) == codes


def test_a_link_must_be_at_the_named_place():
    others = "https://shop.example.com.example.org/a/1/in https://shop.example.com@example.org/a/1/in"
    raw = message(
        f"Go to <https://shop.example.com/a/7/in?t=x1>, or (https://shop.example.com/a/7/out). {others}"
    )
    assert links_in(raw, "https://shop.example.com", "/a/*/in") == {"https://shop.example.com/a/7/in?t=x1"}


@pytest.mark.parametrize(
    ("headers", "why"),
    [
        ("From: Shop <A@X.example>\nTo: c@x.example, b@x.example\nSubject: =?utf-8?q?Dein_C=C3=B6de?=", None),
        ("From: a@x.example.org\nTo: b@x.example\nSubject: cöde", "from another sender"),
        ("From: a@x.example, e@x.example\nTo: b@x.example\nSubject: cöde", "from another sender"),
        ("Reply-To: a@x.example\nTo: b@x.example\nSubject: cöde", "from another sender"),
        ("From: a@x.example\nTo: c@x.example\nSubject: cöde", "to another address"),
        ("From: a@x.example\nTo: b@x.example", "with another subject"),
    ],
)
def test_headers(headers, why):
    assert (
        mismatch(headers.encode(), Email(senders=("a@x.example",), to="b@x.example", subject="cöde")) == why
    )


def test_only_the_tokens_of_a_link_to_the_site_are_scrubbed():
    site = Site(name="shop", url="https://shop.example.com")
    assert secret_parts(f"{site.url}/accounts/sign-in/{TOKEN}?as=robot%40example.com", site) == [TOKEN]
    assert secret_parts(f"{site.url}/verify/abcdefg", site) == ["abcdefg"]
    assert secret_parts("https://example.org/a", site) == ["https://example.org/a"]


def test_the_mailbox_is_marked_before_each_step_that_may_be_the_last_to_act(tmp_path):
    job = """
        steps:
          - open: /
          - click: Pay
          - {when: {visible: Send}, steps: [{click: Send}, {expect: Sent}]}
          - {ask: Code, as: code, email: {from: a@x.example}}
          - click: Verify
    """
    library = Library(write_site(tmp_path, SITE % 143, job=job), {"SHOP_URL": "https://shop.example.com"})
    assert sorted(step.id for step in sending_steps(library.plan(playbook="job"))) == ["2", "3.1"]


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ("email: {from: example.com}}", "a whole address"),
        ("email: {subject: Code}}", '"from" is missing'),
        ("email: {from: a@x.example}, secret: false}", "always a secret"),
        ("email: {from: a@x.example, link: /a}, pattern: x}", "not both"),
        ("email: {from: a@x.example}}, {open: '${code}'}", "is a secret"),
        ("email: {from: a@x.example, link: /a}}, {open: '/x?y=${code}'}", "is a secret"),
    ],
)
def test_a_faulty_email_is_refused_when_it_is_loaded(tmp_path, step, fault):
    (error,) = Library(write_site(tmp_path, job=f"steps: [{{ask: Code, as: code, {step}]"), {}).check()
    assert fault in error.message


@pytest.mark.parametrize("implicit", [True, False])
async def test_the_password_goes_only_to_a_server_whose_certificate_is_trusted(imap, monkeypatch, implicit):
    monkeypatch.setattr("deskhand.activities.mail.imap._is_loopback", lambda host: False)

    async def relay(reader, writer):
        async def copy(source, sink):
            with suppress(OSError), closing(sink):
                while data := await source.read(4096):
                    sink.write(data)

        answers, commands = await asyncio.open_connection("127.0.0.1", imap.port)
        await asyncio.gather(copy(reader, commands), copy(answers, writer))

    # pymap has only STARTTLS, so a relay in front of it is the server for imaps.
    async with await asyncio.start_server(relay, "127.0.0.1", 0, ssl=imap.tls) as server:
        port = server.sockets[0].getsockname()[1] if implicit else imap.port
        mailbox = Mailbox(host="127.0.0.1", port=port, implicit_tls=implicit, password_secret="mail")
        with pytest.raises(ssl.SSLCertVerificationError):
            await asyncio.to_thread(Folder, mailbox, imap.username, imap.password)
        monkeypatch.setenv("SSL_CERT_FILE", str(imap.authority))
        with closing(await asyncio.to_thread(Folder, mailbox, imap.username, imap.password)) as folder:
            assert await asyncio.to_thread(folder.arrivals, folder.next_uid) == []
