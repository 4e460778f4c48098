import base64

import httpx
import pytest
from pydantic import SecretStr

from tests.support.api import api_for, bearer

pytestmark = pytest.mark.integration
UI = "http://127.0.0.1:8233"
PLAIN = {
    "payloads": [{"metadata": {"encoding": "anNvbi9wbGFpbg=="}, "data": base64.b64encode(b"12001").decode()}]
}


async def test_the_codec_serves_a_key_or_the_listed_ui_with_a_session_and_no_one_else(rig, playbooks):
    keys = SecretStr("k" * 32)
    async with (
        api_for(rig, playbooks, "https://shop.test", payload_keys=keys, codec_origins=f"{UI}/") as api,
        httpx.AsyncClient(base_url=api.url, trust_env=False, timeout=60) as browser,
    ):
        sealed = (await api.http.post("/codec/encode", json=PLAIN)).json()
        assert base64.b64decode(sealed["payloads"][0]["metadata"]["encoding"]) == b"binary/encrypted"
        assert (await api.http.post("/codec/decode", json=sealed)).json() == PLAIN
        assert (
            await api.http.post("/codec/decode", json=sealed, headers=bearer("viewer"))
        ).status_code == 403
        assert (await api.http.post("/codec/decode", json={"payloads": [{"data": 1}]})).status_code == 422

        def ask(origin, path="/codec/decode"):
            return browser.post(path, json=sealed, headers={"Origin": origin, "Sec-Fetch-Site": "same-site"})

        preflight = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-namespace"}
        assert (await browser.options("/codec/decode", headers=preflight | {"Origin": UI})).status_code == 200
        assert (await ask(UI)).status_code == 401
        await browser.post("/session", headers=bearer("admin"))
        opened = await ask(UI)
        assert (opened.json(), opened.headers["access-control-allow-origin"]) == (PLAIN, UI)
        for refused in (await ask("http://127.0.0.1:9"), await ask(UI, "/runs")):
            assert refused.status_code == 403 and "access-control-allow-origin" not in refused.headers
