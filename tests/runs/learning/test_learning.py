import asyncio
import json
import shutil
from functools import partial

import pytest

from deskhand.activities.agent.trail import load_trail
from deskhand.core.errors import DeskhandError
from tests.runs.learning.jobs import Job, click, done_again, done_by_model, fill, learn, on
from tests.runs.learning.person import PROGRAMS, display
from tests.runs.learning.recordings import RECORDINGS, record
from tests.support.rig import CREDENTIALS, Command
from tests.support.scripted_model import cell, computer, done, in_turn
from tests.support.shop import Shop
from tests.support.sights import FORM, NOTE, SAVE

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """These jobs name their orders, so they have a shop of their own."""
    with Shop(tmp_path_factory.mktemp("learning")) as shop:
        yield shop


async def test_the_command_learns_a_job_with_its_sign_in_and_the_trail_holds_no_secret(
    rig, model, tmp_path, shop
):
    moves = [fill("Username", "${secret.username}"), fill("Password", "${secret.password}")]
    moves += [on("sign_in", "Log in"), click("Orders", "link")]
    job = Job(
        "shop",
        f"What is the total of order 12497 at {shop.url}/admin/",
        moves,
        "",
        answer={"total": "838.12"},
    )
    first = await done_by_model(partial(rig.run, tmp_path, shop.url, model=model.name), model, job)
    trail = await load_trail(rig.runs.store, first.run_id)
    assert len(trail) == 5 and Shop.password not in str(trail)
    command = Command.at(rig.settings.home, tmp_path, shop.url)
    printed = await asyncio.to_thread(
        command, "learn", first.run_id, "--credentials", json.dumps(CREDENTIALS)
    )
    assert printed.code == 0 and "${secret.password}" in printed.stderr, printed.stderr
    assert printed.stdout in [path.read_text() for path in tmp_path.glob("*/*.yaml")]
    again = await rig.run(tmp_path, shop.url, job.directive.replace("12497", "12002"))
    assert (again.path, again.data) == ("playbook", {"total": "42.97"})
    with pytest.raises(DeskhandError, match="with no help"):
        await learn(rig, tmp_path, again.run_id)


@pytest.mark.skipif(not all(map(shutil.which, PROGRAMS)), reason="apt install xvfb xdotool chromium")
async def test_a_recording_of_real_mouse_and_keys_replays_with_other_values(rig, tmp_path, shop):
    job, folder = RECORDINGS["type-ahead"], tmp_path
    with display() as screen:
        printed = await record(job, f"{shop.url}/admin/", screen, rig.settings.home, folder)
    assert printed.code == 0, printed.stderr
    assert "  - select: Order\n    option: Order ${order}\n" in printed.json["text"]
    site = (folder / "shop/site.yaml").read_text()
    assert "${secret.password}" in site and "rejected_when: Please correct the error\n" in site
    assert Shop.password not in json.dumps(printed.json) + printed.stderr
    assert "It has no guards" in printed.json["notes"][0]
    await done_again(partial(rig.run, folder, shop.url), shop, job)


@pytest.mark.parametrize(
    ("mode", "moves"),
    [
        ("vision", [computer(NOTE, "Call me"), computer(SAVE), done()]),
        (
            "code",
            [cell('await input_text("Note", "Call me")\nawait click("Save")'), cell('await done("Saved.")')],
        ),
    ],
)
async def test_a_job_is_learned_from_any_mode(rig, model, tmp_path, pages, mode, moves):
    (tmp_path / "site.yaml").write_text(f"url: {pages.url}")
    pages.routes |= {"/": FORM, "/save": "<p role=status>The note was saved.</p>"}
    model.script = in_turn(*moves)
    first = await rig.run(tmp_path, pages.url, "Save the note Call me", model=model.name, mode=mode)
    assert (await learn(rig, tmp_path, first.run_id)).applied
    again = await rig.run(tmp_path, pages.url, "Save the note Ring twice")
    assert (again.path, again.verified) == ("playbook", True)
    assert pages.posts == [{"note": "Call me"}, {"note": "Ring twice"}]
