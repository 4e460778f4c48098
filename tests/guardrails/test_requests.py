import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.guardrails.requests.classification import BrowserRequest, classify, describe, judge_answer
from deskhand.guardrails.scrubber import Scrubber
from deskhand.guardrails.writes.patterns import differences, fits
from deskhand.playbooks.site import RequestPattern, RequestRules

SHOP = "https://shop.test"
FORM = "application/x-www-form-urlencoded"
QUERY, MUTATION = "query Orders { orders { id } }", "mutation Refund { refund { id } }"


def post(body, content_type="application/json", path="/api"):
    return BrowserRequest(
        "POST",
        SHOP + path,
        "fetch",
        content_type,
        (body if isinstance(body, str) else json.dumps(body)).encode(),
    )


def kind(request, **rules):
    return classify(request, RequestRules(**rules), {SHOP})


def described(request, **secrets):
    return describe(request, "1", Scrubber(secrets))


def carrying(**body):
    return RequestPattern(method="POST", url="/api", body=body)


@pytest.mark.parametrize(
    ("body", "expected", "operation"),
    [
        ({"query": QUERY}, "read", "Orders"),
        ({"query": "{ mutation }", "variables": {}}, "read", "mutation"),
        ({"query": "# query\nmutation { refund }"}, "write", "refund"),
        ({"query": f"{QUERY} {MUTATION}", "operationName": "Orders"}, "read", "Orders"),
        ({"query": f"{QUERY} {MUTATION}"}, "write", "Refund"),
        ([{"query": QUERY}, {"query": QUERY}], "read", "Orders,Orders"),
        ([{"query": QUERY}, {"query": MUTATION}], "write", "Refund"),
        ([{"query": QUERY}, {"other": 1}], "write", "unnamed"),
        (
            {"operationName": "Orders", "extensions": {"persistedQuery": {"sha256Hash": "ab"}}},
            "write",
            "Orders",
        ),
        ({"query": "query {"}, "write", None),
        ({"query": QUERY, "title": "A saved report"}, "write", "Orders"),
        ({"query": "red shoes"}, "write", None),
    ],
)
def test_graphql_is_judged_by_its_operation(body, expected, operation):
    assert (kind(post(body)), described(post(body)).operation) == (expected, operation)


def test_a_mutation_by_get_is_a_write():
    assert kind(BrowserRequest("GET", f"{SHOP}/api?query=mutation%7Brefund%7D")) == "write"
    assert kind(BrowserRequest("GET", f"{SHOP}/api?query=%7Borders%7D")) == "read"


def test_a_rule_for_a_whole_endpoint_does_not_pass_its_mutations():
    assert kind(post({"query": MUTATION}), reads=[carrying()]) == "write"
    named = RequestPattern(method="POST", url="/api", operation="Refund")
    assert kind(post({"query": MUTATION}), reads=[named]) == "read"


def test_rules_match_on_fields_and_writes_win():
    rules = {"reads": [carrying()], "writes": [carrying(action="save")]}
    assert (kind(post({"action": "list"}), **rules), kind(post({"action": "save"}), **rules)) == (
        "read",
        "write",
    )


def test_a_tracker_is_noise_unless_it_is_the_site():
    request = BrowserRequest("POST", "https://acme.sentry.io/api/0/issues/1/")
    assert (kind(request), classify(request, RequestRules(), {"https://acme.sentry.io"})) == (
        "noise",
        "write",
    )
    assert kind(BrowserRequest("POST", "https://notsentry.io/")) == "write"
    assert kind(post("", path="/cdn-cgi/rum")) == "noise"


QUIET_FRAMES = [
    "ping", "", "2", "3probe", "40/admin,", '42["subscribe","orders"]', '{"type":"ping"}', '{"ping":17}',
    '{"type":"connection_init"}', '{"id":"1","type":"complete"}', '[null,"3","phoenix","heartbeat",{}]',
    '{"id":"1","type":"subscribe","payload":{"query":"subscription { orders }"}}',
    '{"command":"subscribe","identifier":"{}"}', "SUBSCRIBE\nid:0\ndestination:/a\n\n\0", "\n",
    '{"protocol":"json","version":1}\x1e', '{"type":6}\x1e', '{"event":"pusher:ping","data":{}}',
]  # fmt: skip
WRITING_FRAMES = [
    "refund", '42["refund",{"id":1}]', '{"type":"refund"}', '["1","4","orders","refund",{}]',
    '{"id":"1","type":"subscribe","payload":{"query":"mutation { refund }"}}',
    '{"id":"1","type":"subscribe","payload":{"query":"mutation {"}}',
    '{"command":"message","data":"{}"}', "SEND\ndestination:/a\n\n{}\0", "SUBSCRIBE\n\n\0SEND\n\n\0",
    '{"type":6}\x1e{"type":1,"target":"Refund"}\x1e', '{"type":"ping","action":"refund"}',
]  # fmt: skip


@pytest.mark.parametrize("frame", QUIET_FRAMES + WRITING_FRAMES)
def test_only_keep_alive_and_subscription_frames_are_reads(frame):
    request = BrowserRequest("WS", "wss://shop.test/live", "socket", body=frame.encode())
    assert kind(request) == ("read" if frame in QUIET_FRAMES else "write")


def test_fields_are_flattened_from_the_query_and_the_body():
    write = described(
        post('{"order": {"total": 12.50, "paid": true}, "items": [{"id": 1}, {"id": 2}]}', path="/api?v=2")
    )
    assert write.fields == {
        "v": ["2"],
        "order.total": ["12.50"],
        "order.paid": ["true"],
        "items.id": ["1", "2"],
    }


def test_tokens_and_boundaries_do_not_make_a_write_different():
    def upload(boundary, token, amount):
        fields = {"csrfmiddlewaretoken": token, "amount": amount}
        parts = [
            f'--{boundary}\r\nContent-Disposition: form-data; name="{k}"\r\n\r\n{v}\r\n'
            for k, v in fields.items()
        ]
        kind = f"multipart/form-data; boundary={boundary}"
        return described(post("".join(parts) + f"--{boundary}--\r\n", kind, f"/api?_token={token}"))

    assert upload("A", "x", "5") == upload("B", "y", "5")
    assert upload("A", "x", "5").fields == {"amount": ["5"]}
    assert upload("A", "x", "5").digest != upload("A", "x", "6").digest


def test_no_trace_of_a_secret_is_in_a_write_not_even_in_its_digest():
    first = described(post("p=a%26b+cd", FORM, "/api?p=a%26b%20cd"), password="a&b cd")
    assert first == described(post("p=other1", FORM, "/api?p=other1"), password="other1")


def test_a_long_value_is_cut_but_still_compared_whole():
    note = "line\n" * 500
    write = described(post({"note": note.replace("\n", "\r\n")}))
    assert len(write.fields["note"][0]) <= 300
    assert fits(carrying(note=note), write, {SHOP}) and not fits(carrying(note=note + "x"), write, {SHOP})


def test_a_huge_body_keeps_its_small_fields_and_hides_no_disagreement():
    def bulk(last):
        return described(
            post({"number": 7, "order": {"id": 1}, "rows": [{"id": n} for n in [*range(9000), last]]})
        )

    assert bulk(1).fields == {"number": ["7"]}
    assert bulk(1).digest != bulk(2).digest


@pytest.mark.parametrize(
    "body",
    ["[" * 100_000, "[" * 500 + "]" * 500, '{"a": "\\ud800"}', json.dumps({"query": "{a" * 5000})],
    ids=len,
)
def test_a_malformed_body_is_a_write_that_can_be_stored(body):
    assert kind(post(body)) == "write"
    assert len(described(post(body)).model_dump_json()) < 30_000


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.binary(), st.sampled_from([FORM, "application/json", "multipart/form-data; boundary=a", ""]))
def test_any_bytes_can_be_described(body, content_type):
    request = BrowserRequest("POST", SHOP, "fetch", content_type, body)
    assert kind(request) == "write" and described(request).model_dump_json()


@pytest.mark.parametrize(
    ("status", "location", "body", "state"),
    [
        (200, None, {"data": {"refund": {"id": 1}}}, "answered"),
        (200, None, {"data": {"refund": None}, "errors": [{"message": "No"}]}, "rejected"),
        (200, None, {"data": {"refund": {"id": 1}}, "errors": [{"message": "Partly"}]}, "answered"),
        (200, None, {"data": None, "errors": [{"message": "Null", "path": ["refund", "id"]}]}, "answered"),
        (200, None, [{"errors": [{"message": "No"}]}, {"data": {"refund": 1}}], "answered"),
        (500, None, {"errors": [{"message": "Crash"}]}, "unknown"),
        (403, None, None, "rejected"),
        (401, None, None, "unknown"),
        (408, None, None, "unknown"),
        (302, f"{SHOP}/orders/", None, "answered"),
        (302, f"{SHOP}/login/?next=/", None, "unknown"),
    ],
)
def test_an_answer_is_judged(status, location, body, state):
    write = described(post({"query": MUTATION}))
    assert judge_answer(write, status, location, {f"{SHOP}/login/"}, json.dumps(body).encode()).state == state


@pytest.mark.parametrize(
    ("code", "state"),
    [("BAD_USER_INPUT", "rejected"), ("INTERNAL_SERVER_ERROR", "unknown"), ("UNAUTHENTICATED", "unknown")],
)
def test_a_graphql_servers_own_trouble_is_no_rejection(code, state):
    body = json.dumps({"data": None, "errors": [{"message": "No", "extensions": {"code": code}}]})
    assert judge_answer(described(post({"query": MUTATION})), 200, None, (), body.encode()).state == state


@pytest.mark.parametrize(
    ("body", "objects"),
    [
        ('{"success": false}', True),
        ('{"Status": "FAILED"}', True),
        ('{"error_message": "Closed"}', True),
        ('{"error": "Over the limit \\ud800"}', True),
        ('{"data": {"refund": {"userErrors": [{"message": "Too much"}]}}}', True),
        ("<p>Not\n allowed</p>", True),
        ("<script>say('Not allowed')</script>", False),
        ('{"error": 0, "errors": [], "data": {"refund": {"userErrors": []}}}', False),
        ('{"ok": true, "error": "none"}', False),
        ('{"error": {"code": 0, "message": ""}, "errors": {"email": []}}', False),
        ('{"errors": {"email": [], "amount": ["Too much"]}}', True),
        ("", False),
    ],
)
def test_a_no_under_http_200_is_noted(body, objects):
    answer = judge_answer(described(post({})), 200, None, (), body.encode(), ["Not allowed"])
    assert (answer.state, bool(answer.note), bool(answer.model_dump_json())) == ("answered", objects, True)


@pytest.mark.parametrize(
    ("frame", "verb"),
    [
        ('42/shop,7["refund",{"order":12001}]', {"event": "refund"}),
        ('{"type":1,"target":"refund","arguments":[{"order":12001}]}\x1e', {"target": "refund"}),
    ],
)
def test_a_rule_can_name_what_a_wrapped_frame_carries(frame, verb):
    sent = describe(
        BrowserRequest("WS", "wss://shop.test/live", "socket", body=frame.encode()), "1", Scrubber({})
    )

    def allows(order):
        return not differences(RequestPattern(method="WS", url="/live", body=verb | {"order": order}), sent)

    assert allows("12001") and not allows("12002")


def test_a_secret_at_the_end_of_a_quoted_objection_is_not_cut_in_half():
    scrubber = Scrubber({"password": "correct-horse-7"})
    sent = describe(BrowserRequest("POST", f"{SHOP}/save"), "1", scrubber)
    body = json.dumps({"error": "x" * 279 + "correct-horse-7"}).encode()
    note = judge_answer(sent, 200, None, (), body, (), scrubber.text).note
    assert note.startswith("The site says") and "correct" not in note


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"detail": "The key exists"}, "The key exists"),
        ({"detail": {"reason": "Not unique", "statement": "hidden"}}, "Not unique"),
        ({"detail": [{"msg": "Too short", "input": "abc"}, {"msg": "Missing"}]}, "Too short; Missing"),
        ({"trace": "x" * 400, "message": "Closed"}, "Closed"),
        ({"name": ["It is taken."]}, "name: It is taken."),
        ({"detail": "x" * 295 + 'correct"horse-7'}, "x" * 295 + "${sec"),
        ({"detail": None}, None),
    ],
)
def test_a_rejection_quotes_the_reason_in_its_body(body, reason):
    scrub = Scrubber({"password": 'correct"horse-7'}).text
    answer = judge_answer(described(post({})), 409, None, (), json.dumps(body).encode(), (), scrub)
    said = f" The site says: {reason}" if reason else ""
    assert (answer.state, answer.note) == ("rejected", f"The site answered HTTP 409.{said}")
