"""Turns the proof that verified an agent's run into a playbook's `done_when`."""

from collections.abc import Sequence
from itertools import takewhile

from deskhand.core.job_plans import Proof
from deskhand.playbooks import steps as s
from deskhand.playbooks.templates import literal
from deskhand.playbooks.values import names
from deskhand.runs.learning.addresses import Addresses
from deskhand.runs.learning.directive import Directive, looks_like_data, same_text
from deskhand.runs.learning.done_when import no_row, row_in
from deskhand.runs.learning.steps import BuiltStep, since_last_open
from deskhand.runs.learning.targets import remainder
from deskhand.runs.learning.writes import writes_of


def done_when_from(
    proofs: Sequence[Proof], built: Sequence[BuiltStep], addresses: Addresses
) -> list[tuple[s.Step, ...]]:
    """Returns the proofs as one `done_when` for any record, or none if one of them fits only its own."""
    steps: list[s.Step] = []
    for proof in proofs:
        way = _way_to(proof.url, built, addresses)
        if gone := _row_is_gone(proof, built, addresses.directive):
            steps += gone
            continue
        checks = _checks(proof, built, addresses.directive, is_narrowed=bool(names(way)))
        if not (way and checks):
            return []
        steps += [*way, s.Expect(checks=checks)]
    return [tuple(steps)] if steps else []


def _row_is_gone(proof: Proof, built: Sequence[BuiltStep], directive: Directive) -> tuple[s.Step, ...]:
    """For a proof that says only that the record is absent: the job's way to its row, and no such row."""
    absent = {directive.template(text, finds=True) for text in proof.absent}
    for at, each in enumerate(built if not proof.expect else ()):
        way, row = since_last_open(built[:at]), each.step.within.row
        if any(writes_of(one.source) for one in built[:at]):
            break
        same_page = each.source.before.url.partition("?")[0] == proof.url.partition("?")[0]
        key = next((text for text in row.values() if text in absent and names(text)), None)
        if key and same_page and way and isinstance(way[0].step, s.Open):
            # Without the row, a hover over it would fail.
            steps = (one.step for one in way if not isinstance(one.step, s.Read | s.Hover))
            return (*steps, no_row(key, row))
    return ()


def _way_to(url: str, built: Sequence[BuiltStep], addresses: Addresses) -> tuple[s.Action, ...]:
    """An address with the site's own id of the record is reached as the job reached it."""
    address, page = addresses.of(url), addresses.of(url.partition("?")[0])
    # Beside a value that finds the record, a 0 or a 1 in the query is a switch, as in `set_filter=1`.
    has_switches = names(address.template) and page.is_portable and set(address.ids) <= {"0", "1"}
    if address.is_portable or (has_switches and not address.paged):
        return (s.Open(url=address.template),)
    before = list(takewhile(lambda each: not (each.source.enters or writes_of(each.source)), built))
    arrival = next((at for at, each in enumerate(before) if each.source.after.url == url), -1)
    way = tuple(
        each.step for each in since_last_open(before[: arrival + 1]) if not isinstance(each.step, s.Read)
    )
    return way if way and isinstance(way[0], s.Open) else ()


def _checks(
    proof: Proof, built: Sequence[BuiltStep], directive: Directive, *, is_narrowed: bool
) -> tuple[s.Check, ...]:
    """Keeps what holds for other values too. Returns nothing if that no longer shows the job's effect."""
    finders = {v.name for v in directive.values if not (v.entered or directive.is_planned_value(v.text))}
    # A page may show another number in another format than the caller gives it in.
    numbers = {each.name for each in directive.values if each.kind == "number"}
    before = _shown_before(built)

    def general(text: str, *, whole: bool) -> str | None:
        template = directive.template(text, finds=not directive.known(text))
        if not whole and len(used := names(template)) == 1 and used <= finders:
            return f"${{{min(used)}}}"  # "Bug #7" may be "Feature #8" for the next record.
        is_the_records = not names(template) and any(same_text(text, each) for each in before)
        return (
            None
            if names(template) & numbers or looks_like_data(remainder(template)) or is_the_records
            else template
        )

    # An expected text gets its column, if the job saw the row with that text in just one cell.
    seen = row_in([each.source.after for each in built], proof.row) if proof.row else {}
    sole = {name: text for name, text in seen.items() if [*seen.values()].count(text) == 1}
    cells = proof.row | {name: text for name, text in sole.items() if name and text in proof.expect}
    row = {literal(name): cell for name, text in cells.items() if (cell := general(text, whole=True))}
    if proof.row and not names([*row.values()]):
        return ()
    within = s.Within(row=row)
    expected = [each for text in proof.expect if (each := general(text, whole=bool(row)))]
    absent = [directive.template(text, finds=True) for text in proof.absent]
    absent = [each for each in absent if not (looks_like_data(remainder(each)) or names(each) & numbers)]
    shows_effect = absent or any(
        not names(each) or names(each) - finders for each in (*expected, *row.values())
    )
    # On a list that no value has narrowed, a text may be absent only because it is on another page.
    denials = [s.Check(kind="expect_no", text=each, within=within) for each in absent]
    row_stays = bool(row) and not any(each.denies_its_row for each in denials)
    if not shows_effect or (absent and not (row_stays or is_narrowed)):
        return ()
    shown = expected or [*row.values()][:1] * row_stays
    return (*(s.Check(kind="expect", text=each, within=within) for each in shown), *denials)


def _shown_before(built: Sequence[BuiltStep]) -> list[str]:
    """The texts of the job's record before the job entered or wrote anything."""
    sources = list(takewhile(lambda each: not (each.enters or writes_of(each)), (b.source for b in built)))
    rows = [each.source.control.row for each in built if each.picks and each.source.control]
    cells = [text for row in rows if row for text in row.cells.values()]
    return [*cells, *(text for each in sources[-1:] for text in each.after.values.values())]
