"""The races as bars in an SVG: each median, with a line out to its p95."""

from html import escape

LABEL, BARS, LINE = 300, 380, 22


def plot(races):
    parts, y = [], 0
    for race in races:
        y += LINE + 8
        parts.append(f'<text x="8" y="{y}" font-weight="600">{_text(race.title)}</text>')
        scale = BARS / max(map(race.p95, race.times))
        for name in race.times:
            y += LINE
            median, p95 = race.median(name) * scale, race.p95(name) * scale
            colour = "#2563eb" if "deskhand" in name.lower() else "#94a3b8"
            parts += [
                f'<text x="{LABEL - 8}" y="{y}" text-anchor="end">{_text(name)}</text>',
                f'<path d="M{LABEL} {y - 4}h{p95:.0f}" stroke="#334155"/>',
                f'<rect x="{LABEL}" y="{y - 12}" width="{median:.0f}" height="16" fill="{colour}"/>',
                f'<text x="{LABEL + p95 + 6:.0f}" y="{y}">{race.median(name):,.0f} ms</text>',
            ]
    size = f'width="{LABEL + BARS + 80}" height="{y + LINE}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def _text(words):
    return escape(words.replace("`", ""))
