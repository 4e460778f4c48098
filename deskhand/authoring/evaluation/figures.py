"""Formats an evaluation's statistics as text, for the terminal, HTML and JUnit reports."""

from deskhand.authoring.evaluation.comparing import Comparison
from deskhand.authoring.evaluation.report import Figures, Rate

CASE_COLUMNS = ("Case", "Passed", "95% interval", "p50", "p95", "Cost", "False successes")


def percent(share: float | None) -> str:
    """Formats a share as a percentage. Only exactly 1 gives 100%, and only exactly 0 gives 0%."""
    if share is None:
        return "–"
    return (
        f"{share:.0%}" if share in (0, 1) or 0.01 <= share <= 0.99 else f"{min(max(share, 0.001), 0.999):.1%}"
    )


def interval(rate: Rate) -> str:
    return f"{percent(rate.low)} to {percent(rate.high)}" if rate.of else "–"


def fraction(rate: Rate) -> str:
    return f"{rate.count}/{rate.of}"


def seconds(milliseconds: float | None) -> str:
    return "–" if milliseconds is None else f"{milliseconds / 1000:.{2 if milliseconds < 10_000 else 1}f} s"


def cost(figures: Figures) -> str:
    if figures.unpriced and not figures.cost:
        return "unknown"
    return f"{'over ' * figures.unpriced}${figures.cost:.{4 if 0 < figures.cost < 1 else 2}f}"


def case_row(name: str, figures: Figures) -> tuple[str, ...]:
    passed, times = figures.passed, (seconds(figures.p50_ms), seconds(figures.p95_ms))
    return name, fraction(passed), interval(passed), *times, cost(figures), str(figures.false_successes)


def headlines(figures: Figures) -> list[tuple[str, str, str]]:
    """Each figure's name, its value, and a note on it."""
    passed, hit, handoff, rescue = figures.passed, figures.playbook_hit, figures.handoff, figures.rescue
    return [
        ("Pass rate", percent(passed.rate), f"{fraction(passed)}, 95% interval {interval(passed)}"),
        ("False successes", str(figures.false_successes), "denied by a witness"),
        ("Time p50", seconds(figures.p50_ms), "half the runs took no longer"),
        ("Time p95", seconds(figures.p95_ms), "19 in 20 took no longer"),
        ("Cost", cost(figures), f"{figures.model_calls:,} model calls, {figures.total_tokens:,} tokens"),
        ("Playbook hit rate", percent(hit.rate), f"{fraction(hit)} found a playbook"),
        ("Handoff rate", percent(handoff.rate), f"{fraction(handoff)} playbook runs"),
        ("Rescue rate", percent(rescue.rate), f"{fraction(rescue)} handoffs"),
    ]


def compared_rows(comparison: Comparison) -> list[tuple[str, str, str]]:
    pairs = zip(headlines(comparison.before), headlines(comparison.after), strict=True)
    return [(before[0], before[1], after[1]) for before, after in pairs]


def compared_lines(comparison: Comparison) -> list[str]:
    change, low, high = (
        f"{each * 100:+.0f}" for each in (comparison.change, comparison.low, comparison.high)
    )
    lines = [f"{comparison.verdict.capitalize()}: {change} points, 95% interval {low} to {high}."]
    if comparison.reweighted:
        lines.append("The baseline had other numbers of trials, so its cases are weighed as they are now.")
    for title, shifts in (("Worse", comparison.worse), ("Better", comparison.better)):
        lines += [f"{title} in {s.case}: {fraction(s.before)}, now {fraction(s.after)}" for s in shifts]
    for title, cases in (("new", comparison.added), ("only in the baseline", comparison.removed)):
        if cases:
            lines.append(f"Left out, as {title}: {', '.join(cases[:10])}{', …' * (len(cases) > 10)}")
    return lines
