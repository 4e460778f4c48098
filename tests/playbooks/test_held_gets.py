import pytest

from deskhand.guardrails.requests.classification import require_held
from deskhand.playbooks.library.lookup import Library

PLAYBOOK = 'params: {id: text}\nsteps: [{open: "/void/${id}"}]\nmay_write: ["GET /void/${id}"]\n'


@pytest.mark.parametrize("url", ["https://shop.example.com", "${env.UNSET}"])
@pytest.mark.parametrize("names", [(), ("shop",), ("void",), ("all",)])
def test_check_reports_a_get_in_may_write_until_the_site_lists_it(tmp_path, url, names):
    site = tmp_path / "shop" / "site.yaml"
    site.parent.mkdir()
    site.write_text(f"url: {url}\n")
    site.with_name("void.yaml").write_text(PLAYBOOK)
    site.with_name("all.yaml").write_text("steps: [{use: void, params: {id: 1}}]\n")
    (error,) = Library(tmp_path, {}).check(names, require_held)
    assert "shop/void has GET /void/* in may_write" in error.message

    site.write_text(f"url: {url}\nrequests: {{writes: [GET /void/*]}}\n")
    assert Library(tmp_path, {}).check(names, require_held) == []
