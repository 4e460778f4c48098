"""The scripts in examples/, from a wheel, with nothing running."""

import csv
import subprocess
import sys
import zipfile

import pytest

from tests.support.rig import ROOT
from tests.support.scripted_model import call, cell, in_turn

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site-packages")
    return folder / "site-packages"


@pytest.fixture
def script(installed, deskhand, model, tmp_path):
    def script(name):
        path = ROOT / "examples" / name
        assert len([line for line in path.read_text().splitlines() if line]) <= 10
        env = deskhand.env | model.env | {"PYTHONPATH": str(installed), "DESKHAND_MODEL": model.name}
        where = [sys.executable, "-c", "import deskhand; print(deskhand.__file__)"]
        assert subprocess.check_output(where, env=env, cwd=tmp_path, text=True).startswith(str(installed))
        ran = subprocess.run(
            [sys.executable, path], env=env, cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert (ran.returncode, ran.stderr) == (0, "")
        return ran.stdout

    return script


def test_code_agent_script_saves_the_open_orders(script, model, shop, tmp_path):
    model.script = in_turn(
        cell("""
            import csv
            await navigate("/admin/shop/order/?status__exact=open")
            rows = await read_table(["Number", "Total"], next="Next")
            csv.writer(open("orders.csv", "w")).writerows(row.values() for row in rows)
            await done(f"{len(rows)} orders")""")
    )
    printed = script("code_agent.py")
    numbers = sorted(shop.query("select number from shop_order where status = 'open'"))
    assert printed == f"succeeded {len(numbers)} orders\n" and (tmp_path / "out/orders.ipynb").is_file()
    assert (
        sorted((row[0],) for row in csv.reader((tmp_path / "out/orders.csv").read_text().splitlines()))
        == numbers
    )


def test_computer_agent_script_prints_its_turns(script, model):
    model.script = in_turn(call("open", url="/admin/shop/order/"), "There are 500.")
    assert "There are 500." in script("computer_agent.py")
    assert "/admin/shop/order/" in model.requests[1].news and len(model.requests[1].images) == 2
