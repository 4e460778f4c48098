"""What the API refuses. No worker polls the queue of most of these, so nothing here opens a page."""

import asyncio
import re

import httpx
import pytest
from pydantic import SecretStr
from temporalio.exceptions import ApplicationError

from deskhand.activities.webhooks import Delivery, Webhooks
from deskhand.api.admission import PUBLIC, NewRun, admit
from deskhand.api.auth.keys import Keys
from deskhand.api.limits import with_operator_limits
from deskhand.core.errors import DeskhandError
from deskhand.core.results import Result
from deskhand.core.settings import Settings
from deskhand.runs.jobs import RunRequest
from deskhand.sdk.types import Options
from deskhand.storage.store import run_folder
from tests.support.api import api_for, bearer
from tests.support.rig import until, write_site
from tests.support.scripted_model import done, in_turn

pytestmark = pytest.mark.integration
CANCEL = {"directive": "Cancel order 1"}


@pytest.fixture
async def api(rig, tmp_path, pages, idle_queue):
    folder = write_site(tmp_path / "books", attach="params: {paper: file}\nsteps: [{open: /}]")
    async with api_for(rig, folder, pages.url, queue=idle_queue, max_queued=2) as api:
        yield api


@pytest.fixture
async def stranger(api):
    async with httpx.AsyncClient(base_url=api.url, trust_env=False) as http:
        yield http


async def test_every_route_needs_a_key_and_every_change_a_role(api, stranger):
    paths = (await api.http.get("/openapi.json")).json()["paths"]
    routes = [(method.upper(), re.sub(r"\{.*?\}", "x", path)) for path in paths for method in paths[path]]
    assert len(routes) > 20
    for method, path in [
        *routes,
        ("GET", "/openapi.json"),
        ("GET", "/docs"),
        ("POST", "/"),
        ("PUT", "/nowhere"),
    ]:
        is_open = (method, path) in (("GET", "/healthz"), ("GET", "/")) or path.startswith("/console/")
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert ((await stranger.request(method, path, headers=headers)).status_code != 401) == is_open, (
                path
            )
        if method != "GET" and path != "/session" and (method, path) in routes:
            assert (await stranger.request(method, path, headers=bearer("viewer"))).status_code == 403, path
    assert (await stranger.post("/runs", json=CANCEL, headers=bearer("dana"))).status_code == 403
    assert (await stranger.get("/healthz?ready=true")).json() == {"status": "ok"}


async def test_a_session_serves_only_the_consoles_own_page(api, stranger):
    signed_in = await stranger.post("/session", headers=bearer("dana"))
    assert re.search("HttpOnly.*SameSite=strict", signed_in.headers["set-cookie"])
    token = {"X-Deskhand-Token": signed_in.json()["token"]}

    async def status(method, path, headers):
        return (await stranger.request(method, path, headers=headers)).status_code

    assert (await stranger.get("/session")).json()["roles"] == ["read", "approve"]
    assert await status("POST", "/runs/x/approve", token) == 404
    assert await status("POST", "/runs/x/approve", {}) == 403
    assert await status("POST", "/runs/x/approve", token | {"Origin": "http://127.0.0.1:1"}) == 403
    assert await status("GET", "/runs", {"Sec-Fetch-Site": "same-site"}) == 403
    assert await status("POST", "/session", token) == 401
    assert await status("GET", "/runs", bearer("admin") | {"Host": "rebound.test"}) == 403
    assert await status("GET", "/runs", {"Host": api.url.replace("http://127.0.0.1", "localhost")}) == 401
    assert (await status("DELETE", "/session", token), await status("GET", "/runs", {})) == (204, 401)


async def test_a_copy_of_a_signed_out_session_is_refused_by_every_replica(rig, api, stranger, playbooks):
    async def sign_in():
        stranger.cookies.clear()
        answer = await stranger.post("/session", headers=bearer("dana"))
        stranger.cookies.clear()
        return {
            "Host": api.url.removeprefix("http://"),
            "Cookie": answer.headers["set-cookie"].partition(";")[0],
            "X-Deskhand-Token": answer.json()["token"],
        }

    async with api_for(rig, playbooks, "http://127.0.0.1:1") as replica:

        async def approvals(session):
            urls = (f"{each.url}/runs/x/approve" for each in (api, replica))
            return [(await stranger.post(url, headers=session)).status_code for url in urls]

        copied, other = await sign_in(), await sign_in()
        assert await approvals(copied) == [404, 404]
        await rig.runs.store.put("revoked-sessions/1.expired", b"")
        assert (await stranger.delete("/session", headers=copied)).status_code == 204
        assert (await approvals(copied), await approvals(other)) == ([401, 401], [404, 404])
        assert not await rig.runs.store.has("revoked-sessions/1.expired")
        await stranger.post("/session", headers=other | bearer("viewer"))
        assert await approvals(other) == [401, 401]


async def test_bad_input_starts_no_run_and_a_caller_reaches_nothing_of_the_servers(rig, api, pages, tmp_path):
    upload = (await api.http.post("/uploads?name=a.txt", content="a")).json()["file"]
    job = {"directive": "Read the page", "model": "openai:scripted"}
    private = set(RunRequest.model_fields) - set(PUBLIC)
    assert private >= {
        "plan",
        "sealed",
        "files",
        "review",
        "resumed",
        "look",
        "mode_options",
        "probe",
        "remembers",
    }
    assert set(Options.__annotations__) == set(PUBLIC) - {"directive"}
    for body, words in [
        *((CANCEL | {name: None}, f"{name}: Extra inputs") for name in private),
        (dict.fromkeys({*PUBLIC, "credentials"} - {"dry_run"}), "Say what to do"),
        (CANCEL | {"dry_run": None}, "dry_run"),
        ({"playbook": "cancel_order"}, 'needs the param "order" (text). Add it to "params"'),
        ({"playbook": "cancel_order", "params": {"order": "x"}}, "does not fit the pattern"),
        ({"playbook": "cancel_ordr"}, "Did you mean"),
        (CANCEL | {"credentials": {"password": ["hunter2"]}}, "credentials.password"),
        (CANCEL | {"credentials": dict.fromkeys("ab", "hunter2" * 1500)}, "20,000 characters in all"),
        *(
            ({"playbook": "attach", "params": {"paper": name}}, "is no upload")
            for name in (__file__, "site.yaml", f"uploads/{'0' * 64}/a", upload.replace("a.txt", "../a"))
        ),
        (job | {"start_url": pages.other}, "private address"),
        (job | {"directive": f"Read {pages.other}/x"}, "private address"),
        (job | {"site": "shop", "start_url": pages.other}, "outside the site"),
        (CANCEL | {"webhook": pages.url}, "DESKHAND_LISTED_ORIGINS"),
        (CANCEL | {"webhook": "file:///x"}, "webhook"),
        (CANCEL | {"model": f"openai:{pages.url}"}, "may not use the model"),
        (CANCEL | {"validator": "elsewhere:model"}, "may not use the model"),
    ]:
        response = await api.http.post("/runs", json=body)
        assert (response.status_code, words in response.json()["error"]["message"]) == (422, True), (
            response.text
        )
        assert "hunter2" not in response.text and str(tmp_path) not in response.text

    async def in_pieces():
        for _ in range(17):
            yield b" " * 65536

    for content, status in [("{", 422), ("[" * 40 + "]" * 40, 422), ('"\\ud800"', 422), (in_pieces(), 413)]:
        assert (await api.http.post("/runs", content=content)).status_code == status
    assert (await api.http.post("/runs", json={"directive": "x" * 2**20})).status_code == 413
    assert (await api.http.post("/uploads?name=../a", content="a")).status_code == 422
    assert "--data-binary" in (await api.http.post("/uploads", files={"file": b"a"})).text
    assert (await rig.runs.temporal.count_workflows(f"TaskQueue = '{api.service.task_queue}'")).count == 0


async def test_a_callers_host_that_leads_to_a_private_address_is_refused_when_it_is_used(
    rig, api, pages, model
):
    """The origin leaves the list once it is admitted, as a name may come to lead elsewhere."""
    api.service.settings = api.service.settings.model_copy(update={"listed_origins": pages.other})
    request = await admit(api.service, NewRun(directive="Read it", start_url=pages.other, model=model.name))
    site = request.plan.site
    assert site.unlisted == () and request.sealed == {}
    plan = request.plan.model_copy(update={"site": site.model_copy(update={"unlisted": (pages.other,)})})
    model.script = in_turn(done())
    handle = await rig.runs.start(
        f"unlisted-{api.service.task_queue}", request.model_copy(update={"plan": plan}), rig.queue
    )
    assert "private address" in (await rig.runs.result(handle)).error.message
    named = await admit(api.service, NewRun(directive="Read it", start_url="https://shop.invalid"))
    assert named.plan.site.unlisted == ("https://shop.invalid",)

    delivery = Delivery(id="1", url=pages.url, result=Result(run_id="x", status="failed"))
    with pytest.raises(ApplicationError, match="private address") as refused:
        await Webhooks(rig.settings).deliver_webhook(delivery)
    assert refused.value.non_retryable and pages.gets == pages.posts == []


async def test_with_no_worker_up_runs_are_listed_a_full_queue_gives_429_and_a_key_joins_its_run(rig, api):
    async def post(number, body=CANCEL):
        key = {"Idempotency-Key": f"{api.service.task_queue}-{number}"}
        return (await api.http.post("/runs", json=body, headers=key)).status_code

    statuses = await asyncio.gather(*map(post, range(6)))
    assert sorted(statuses) == [202] * 2 + [429] * 4
    first = statuses.index(202)

    async def queued():
        return (await api.http.get("/runs?status=queued&playbook=cancel_order&limit=1")).json()["next"]

    older = (await api.http.get("/runs", params={"cursor": await until(queued), "limit": 1})).json()["runs"]
    assert [(row["directive"], row["summary"]) for row in older] == [
        ("Cancel order 1", "No worker has begun it.")
    ]
    assert (await post(first), await post(first, {"directive": "Cancel order 2"})) == (202, 409)
    await rig.runs.handle(f"{api.service.task_queue}-{first}").terminate()
    assert (await post(7), await post(8)) == (202, 429)


async def test_no_name_reaches_outside_its_run_and_no_id_another_workflow(rig, api, idle_queue):
    await rig.runs.store.add_file("mine", "page.html", b"<script>")
    await rig.runs.store.add_file("theirs", "secret.csv", b"secret")
    await rig.runs.store.put(f"{run_folder('mine')}/private.json", b"secret")
    page = await api.http.get("/runs/mine/files/page.html")
    assert (page.content, page.headers["content-type"]) == (b"<script>", "application/octet-stream")
    assert page.headers["content-disposition"].startswith("attachment")
    other = f"../../{run_folder('theirs').removeprefix('runs/')}/files/secret.csv"
    for name in ("secret.csv", "../private.json", other, "%2E%2E", "page.html%00"):
        for slash in ("%2F", "%252F", "%5C"):
            assert (await api.http.get(f"/runs/mine/files/{name.replace('/', slash)}")).status_code == 404

    payroll = await rig.runs.temporal.start_workflow("Payroll", id=f"pay-{idle_queue}", task_queue=idle_queue)
    for method, path in (
        ("GET", ""),
        ("GET", "?wait=5"),
        ("GET", "/stream"),
        ("POST", "/stop"),
        ("POST", "/deny"),
    ):
        assert (await api.http.request(method, f"/runs/{payroll.id}{path}")).status_code == 404
    assert (
        await api.http.post("/runs", json=CANCEL, headers={"Idempotency-Key": payroll.id})
    ).status_code == 409
    assert not any(
        e.HasField("workflow_execution_cancel_requested_event_attributes")
        for e in await rig.events(payroll.id)
    )


def test_a_caller_narrows_the_profiles_and_never_widens_them(tmp_path):
    (tmp_path / "all.yaml").write_text(
        "max_steps: 10\nscope: fill_form\ninstructions: Be brief.\nmodel: own:one"
    )
    (tmp_path / "wide.yaml").write_text("max_steps: 99\nmax_cost: 2\nguardrails: {blocked_domains: [a.test]}")
    settings = Settings(profiles=tmp_path, api_profile="all", api_models="openai:small")
    got = with_operator_limits(RunRequest(profile="wide", scope="read", instructions="Mine."), settings)
    assert (got.max_steps, got.max_cost, got.scope, got.model) == (10, 2, "read", "own:one")
    assert (got.instructions, got.guardrails.blocked_domains) == ("Be brief.\n\nMine.", ("a.test",))
    assert with_operator_limits(RunRequest(max_steps=3, scope=None), settings).scope == "fill_form"
    for wider in (
        {"max_steps": 40},
        {"scope": "navigate"},
        {"model": "openai:small"},
        {"validator": "openai:big"},
    ):
        with pytest.raises(DeskhandError, match=r"only narrow|may not use"):
            with_operator_limits(RunRequest(**wider), settings)


def test_a_key_is_made_once_and_bad_ones_are_refused_unquoted(tmp_path):
    made = Keys(Settings(home=tmp_path)).generated
    assert len(made) > 40 and Keys(Settings(home=tmp_path)).by_secret(made).name == "admin"
    assert (tmp_path / "api.key").stat().st_mode & 0o077 == 0
    assert Keys(Settings(home=tmp_path, api_keys=SecretStr("a:read:b"))).by_secret(made) is None
    for text in ("hunter2", "dana:boss:hunter2", "dana:run:", "a:run:hunter2,b:read:hunter2"):
        with pytest.raises(DeskhandError) as refused:
            Keys(Settings(home=tmp_path, api_keys=SecretStr(text)))
        assert "hunter2" not in str(refused.value)


async def test_a_body_with_too_many_values_is_refused_before_it_is_validated(api):
    for params, status, words in [
        ({"a": [{}] * 200_000}, 413, "20,000 lists and objects"),
        ({"a": [[0] * 9000] * 12}, 413, "100,000 values"),
        ({"a": [0] * 10_001}, 422, "10,000 items"),
        (dict.fromkeys(map(str, range(1001)), 0), 422, "1,000 fields"),
        ({"a": '\\",[{' * 110_000}, 422, "has no param"),  # Punctuation in a text is not counted.
    ]:
        answer = await api.http.post("/runs", json={"playbook": "attach", "params": params})
        assert (answer.status_code, words in answer.text) == (status, True), answer.text[:200]
