"""Which learned jobs get `skip_if_done`, and what their `may_write` carries."""

import pytest

from deskhand.playbooks import steps as s
from deskhand.runs.learning.may_write import untied_record
from deskhand.runs.learning.skipping import why_not_to_skip
from tests.runs.learning.test_compiler import ROW, Walk

SEARCH = s.Open(url="/orders/?q=${order}")


def editing():
    return Walk().open("/orders/?q=7001").edit(ROW | {"Status": "Offen"})


def choosing(walk, name, option):
    return walk.do(s.Select(target=(), option=option), name, control={"field": name.lower()})


def posting(walk, path, **fields):
    return walk.click("Los", to="/orders/", post=(path, fields), says="Gespeichert.")


def row(**cells):
    within = s.Within(row={"Number": "${order}", **cells})
    return SEARCH, s.Expect(checks=(s.Check(kind="expect", text="${order}", within=within),))


def closing():
    return choosing(editing(), "Status", "Zu")


GONE = s.Expect(checks=(s.Check(kind="expect_no", text="${order}"),))


@pytest.mark.parametrize(
    ("walk", "proof", "why"),
    [
        (closing().save(status="5"), row(Status="Zu"), None),
        (posting(closing(), "/orders/5/aendern/", status="5"), row(Status="Zu"), None),
        (posting(editing(), "/orders/5/", _method="patch"), row(Status="Zu"), None),
        (posting(editing(), "/orders/5/", _method="delete"), (SEARCH, GONE), "mistyped"),
        (posting(editing(), "/orders/5/", _method="patch"), row(Status="Offen"), "seen to change"),
        (closing().save(status="5"), row(), "each of the job's choices"),
        (choosing(closing(), "Stufe", "Hoch").save(), row(Status="Zu"), "each of the job's choices"),
        (closing().fill("Notiz", "Danke").save(), row(Status="Zu"), "enters a text"),
        (posting(editing(), "/orders/5/erstatten/"), row(Status="Erstattet"), "move money"),
        (posting(closing(), "/orders/5/refund/", _method="put"), row(Status="Zu"), "move money"),
        (posting(choosing(editing(), "Art", "Bar"), "/zahlungen/", art="1"), row(Art="Bar"), "add a record"),
    ],
)
def test_only_a_job_that_sets_a_checked_state_may_be_skipped(walk, proof, why):
    draft = walk.draft("Erledige order 7001")
    found = why_not_to_skip(draft.playbook.model_copy(update={"done_when": proof}), draft.built)
    assert why in found if why else found is None


def test_a_fixed_choice_is_carried_as_it_was_sent_and_an_untied_record_is_noted():
    playbook = closing().save(status="5", stufe="2").draft("Erledige order 7001").playbook
    assert playbook.may_write[0].request.body == {"status": "5"}
    assert "No entry of may_write names order" in untied_record(playbook)
