"""The table of targets: a line for each comparison, with its ratio and whether it is met."""

import math

HEAD = (
    "| what | who | median | against | median | ratio | target | result | |\n"
    "|---|---|---:|---|---:|---:|---:|---|---|"
)


def table(races):
    lines = [_line(race, target) for race in races for target in race.targets]
    return "\n".join([HEAD, *lines]) if lines else ""


def _line(race, target):
    ours, theirs = (
        race.median(name) if name in race.times else None for name in (target.ours, target.theirs)
    )
    if ours and theirs:
        ratio = theirs / ours
        shown = f"{math.floor(ratio * 100) / 100:.2f}x"  # A miss is never rounded up to its target.
        verdict, note = "met" if ratio >= target.ratio else "missed", target.note
    else:
        shown, verdict, note = "", "not measured", "there is no playbook"
    cells = race.title, target.ours, _ms(ours), target.theirs, _ms(theirs), shown, f"{target.ratio:g}x"
    return f"| {' | '.join([*cells, verdict, note])} |"


def _ms(median):
    return f"{median:,.0f} ms" if median else ""
