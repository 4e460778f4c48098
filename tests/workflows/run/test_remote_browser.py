import pytest

from deskhand.core.errors import Code
from deskhand.workers.worker import running_worker

pytestmark = pytest.mark.integration


async def test_a_browser_reached_by_url_signs_in_and_reads_but_does_not_write(
    rig, playbooks, django_shop, order, browser_url, tmp_path
):
    settings = rig.settings.model_copy(update={"browser_url": browser_url, "browser": tmp_path / "none"})
    async with running_worker(settings, rig.runs.temporal, task_queue="remote", slots=2):
        read = await rig.run(playbooks, django_shop.url, "List the open orders", queue="remote")
        write = await rig.run(playbooks, django_shop.url, f"Cancel order {order}", queue="remote")
    assert read.status == "succeeded", read.summary
    assert str(order) in str(read.data)
    assert (write.status, write.error.code) == ("failed", Code.WRITE_BLOCKED)
    assert "without DESKHAND_BROWSER_URL" in write.error.message
    assert [each.state for each in write.writes] == ["blocked"]
    assert django_shop.query("select status from shop_order where number = ?", order) == [("open",)]
    assert browser_url.get_secret_value() not in write.model_dump_json()
