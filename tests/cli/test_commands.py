"""The installed command, with the shop's database as the witness."""

import signal
import socket
from dataclasses import replace

import pytest

from deskhand.core.settings import Settings
from deskhand.workers.embedded import running_server
from tests.support.refunds import REFUND_PATH, refund_playbook, refunds
from tests.support.rig import CREDENTIALS, Command, until, write_site

pytestmark = pytest.mark.integration


def test_two_cold_runs_at_once_in_one_home_both_work_and_are_on_record(deskhand, shop, open_orders):
    numbers, cold = [next(open_orders) for _ in range(2)], replace(deskhand, cold=True)
    started = [cold.start("run", f"Cancel order {each}", "--id", f"c/{each}", "--json") for each in numbers]
    for number, printed in zip(numbers, map(deskhand.finish, started), strict=True):
        assert (printed.code, printed.json["status"], printed.json["verified"]) == (0, "succeeded", True)
        assert (
            "7. click Save" in printed.stderr
            and CREDENTIALS["password"] not in printed.stdout + printed.stderr
        )
        assert shop.query("select status from shop_order where number = ?", number) == [("cancelled",)]
    for database in (deskhand.home / "temporal").glob("*.*db*"):
        database.unlink(missing_ok=True)
    assert deskhand("show", f"c/{numbers[1]}", "--json").json == printed.json
    assert sorted(each["run_id"] for each in deskhand("runs", "--json").json) == [f"c/{n}" for n in numbers]
    assert deskhand("run", f"Cancel order {numbers[0]}", "--id", f"c/{numbers[1]}").code == 2


@pytest.mark.parametrize(
    ("arguments", "variables", "code", "words"),
    [
        (["--playbook", "cancel_order"], {}, "invalid_param", "order"),
        (
            ["--playbook", "refund_order", "--param", "order=1", "--param", "amount=a"],
            {},
            "invalid_param",
            "amount",
        ),
        (["Cancel order 1"], {"DESKHAND_SECRET_SHOP_PASSWORD": ""}, "missing_secret", "SECRET_SHOP_PASSWORD"),
        (["Cancel order 1"], {"DESKHAND_BROWSER": "/no/browser"}, "no_browser", "/no/browser"),
        (["Cancel order 1", "--credentials", '{"password": hunter2}'], {}, "invalid_input", "not JSON"),
        (["Cancel order 1", "--scope", "all"], {}, "invalid_input", "scope"),
        (["Cancle order 1"], {}, "no_playbook", "A model could take over"),
    ],
)
def test_bad_input_gets_one_message_before_any_page_opens(deskhand, proxy, arguments, variables, code, words):
    printed = deskhand("run", *arguments, "--json", SHOP_URL=proxy.url, **variables)
    assert (printed.code, printed.json["error"]["code"], proxy.log) == (2, code, [])
    assert words in printed.stderr and "hunter2" not in printed.stdout + printed.stderr


def test_an_unreachable_temporal_and_a_broken_playbook_are_named(deskhand, playbooks):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        printed = deskhand("run", "Cancel order 1", TEMPORAL_ADDRESS=address)
    assert printed.code == 2 and f"Cannot use Temporal at {address}" in printed.stderr
    assert deskhand("check").code == 0
    write_site(playbooks, broken="steps:\n  - fill: Note\n    wiht: x\n")
    printed = deskhand("check")
    assert printed.code == 2 and "broken.yaml:3" in printed.stderr and 'Did you mean "with"' in printed.stderr


async def test_after_kill_9_in_the_middle_of_a_write_the_same_key_resumes(deskhand, proxy, shop, order):
    arguments = ("run", f"Refund 5 on order {order}", "--id", f"r{order}", "--json")
    proxy.arm(path=REFUND_PATH, after=lambda: killed.kill())
    killed = deskhand.start(*arguments, SHOP_URL=proxy.url)
    assert deskhand.finish(killed).code == -signal.SIGKILL
    resumed = deskhand(*arguments, SHOP_URL=proxy.url)
    assert (resumed.code, resumed.json["verified"], refunds(shop, order)) == (0, True, [5])
    await until(lambda: not running_server(Settings(home=deskhand.home)))


def test_ctrl_c_stops_a_run_cleanly(housemate, proxy, shop, order):
    proxy.arm(
        "slow_answer", method="GET", path=REFUND_PATH, before=lambda: process.send_signal(signal.SIGINT)
    )
    process = housemate.start("run", f"Refund 5 on order {order}", "--json", SHOP_URL=proxy.url)
    printed = housemate.finish(process)
    assert (printed.code, printed.json["status"], refunds(shop, order)) == (1, "stopped", [])


def test_needs_review_exits_with_3_and_resolve_goes_on(housemate, playbooks, proxy, shop, order):
    write_site(playbooks, refund_order=refund_playbook(done_when=False))
    proxy.arm("drop_before_commit", path=REFUND_PATH)
    doubted = housemate("run", f"Refund 5 on order {order}", "--id", f"r{order}", SHOP_URL=proxy.url)
    assert doubted.code == 3 and f"deskhand resolve r{order} --landed" in doubted.stdout
    assert "  error    write_in_doubt" in doubted.stdout
    assert housemate("resolve", f"r{order}", "--not-landed").code == 0
    assert (housemate("resolve", f"r{order}", "--landed").code, refunds(shop, order)) == (2, [5])
    assert "had already ended" in housemate("stop", f"r{order}").stderr


def test_a_stop_during_a_review_says_that_it_was_taken(housemate, playbooks, proxy, shop, order):
    write_site(playbooks, refund_order=refund_playbook(done_when=False))
    proxy.arm("drop_before_commit", path=REFUND_PATH)
    housemate("run", f"Refund 5 on order {order}", "--id", f"r{order}", SHOP_URL=proxy.url)
    assert "The stop is noted" in housemate("stop", f"r{order}").stderr
    resolved = housemate("resolve", f"r{order}", "--not-landed", "--by", "dana")
    assert "write 1 not_landed by dana" in resolved.stdout and refunds(shop, order) == []


async def test_a_run_that_waits_for_approval_survives_a_restart_of_everything(
    deskhand, playbooks, shop, order
):
    write_site(playbooks, refund_order=refund_playbook(approve="true"))
    # The serve has other playbooks and secrets than the caller's, and must not use them.
    with Command.at(
        deskhand.home, deskhand.home, "http://127.0.0.1:9", DESKHAND_SECRET_SHOP_PASSWORD="x"
    ).serving():
        assert deskhand("run", f"Refund 5 on order {order}", "--id", f"r{order}", "--detach").code == 0
        await until(lambda: deskhand("show", f"r{order}", "--json").json["status"] == "waiting")
        warm = deskhand("show", "no such run", PYTHONPROFILEIMPORTTIME=1)
        assert warm.code == 2 and "no such run" in warm.stderr
        assert "deskhand.cli.entry" in warm.stderr and "pydantic" not in warm.stderr
        watching = deskhand.start("watch", f"r{order}")
        assert watching.stderr.readline()
        watching.kill()
        watching.communicate(timeout=60)  # Its streams close only once the fork has gone too.
    await until(lambda: not running_server(Settings(home=deskhand.home)))
    assert "amount='5'" in deskhand("show", f"r{order}").stdout and refunds(shop, order) == []
    approved = deskhand("approve", f"r{order}", "--by", "lead", "--json")
    assert (approved.code, approved.json["decisions"][0]["by"], refunds(shop, order)) == (0, "lead", [5])


async def test_a_detached_run_goes_on_with_no_serve(deskhand, shop, order):
    queued = deskhand("run", f"Refund 5 on order {order}", "--detach", "--json").json
    assert queued["playbook"].endswith("refund_order")
    await until(lambda: refunds(shop, order))
    assert deskhand("watch", queued["run_id"], "--json").json["status"] == "succeeded"
    await until(lambda: not running_server(Settings(home=deskhand.home)))


def test_run_and_worker_use_the_service_that_temporal_address_names(rig, deskhand, shop, tmp_path, order):
    with deskhand.serving(command="worker", TEMPORAL_ADDRESS=rig.address) as worker:
        caller = {"TEMPORAL_ADDRESS": rig.address, "DESKHAND_HOME": tmp_path / "elsewhere"}
        printed = deskhand("run", f"Refund 5 on order {order}", "--json", **caller)
        assert deskhand("show", printed.json["run_id"], "--json", **caller).json == printed.json
        worker.terminate()
        assert worker.wait(60) == 0
    assert (printed.code, refunds(shop, order)) == (0, [5])
