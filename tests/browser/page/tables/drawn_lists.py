# ruff: noqa: E501
"""Draws a list from a seed: its records, the way they are laid out, its pager and its language."""

import html
import json
import random
from dataclasses import dataclass

from aiohttp import web

# Finnish and Swahili check that no step depends on knowing the words.
LANGUAGES = {
    "en": ("Next", "Previous", "Load {n} more", "Total", "Showing {a} to {b} of {n} entries", "Page {p} of {last}"),
    "de": ("Weiter", "Zurück", "{n} weitere laden", "Gesamtergebnis", "{a} bis {b} von {n} Einträgen", "Seite {p} von {last}"),
    "fi": ("Eteenpäin", "Taaksepäin", "Lataa {n} riviä", "Yhteensä", "Rivit {a}–{b} / {n}", "Sivu {p} / {last}"),
    "sw": ("Mbele", "Nyuma", "Pakia {n} zaidi", "Jumla", "{a}-{b} kati ya {n}", "Ukurasa {p} wa {last}"),
    "ja": ("次へ", "前へ", "さらに{n}件", "合計", "全{n}件中 {a}〜{b}件", "{p} / {last} ページ"),
    "ar": ("التالي", "السابق", "تحميل {n}", "المجموع", "{a}–{b} من {n}", "صفحة {p} من {last}"),
}  # fmt: skip
LAYOUTS = ["plain", "grouped", "rowspans", "split", "fixed", "subtotals", "footer", "bold total", "headings", "hidden cell", "aria", "boxes", "css grid", "cards", "inline cards", "virtual boxes"]  # fmt: skip
PAGERS = [
    "none",
    "links",
    "buttons",
    "numbers",
    "window",
    "sizes",
    "icons",
    "position",
    "load more",
    "load more box",
    "observer",
    "scroll",
    "late scroll",
]
SCROLLED = ("observer", "scroll", "late scroll")
GROWING = ("load more", "load more box", *SCROLLED)
COLUMNS = ("Ref", "Customer", "Amount")
ARABIC_DIGITS = str.maketrans("0123456789", "٠١٢٣٤٥٦٧٨٩")


@dataclass
class DrawnList:
    layout: str
    pager: str
    language: str
    records: list[tuple[str, str, str]]
    size: int
    count: str
    """What the page says beside the list: nothing, its "range" of rows, or its "page"."""
    fault: str
    """Empty if a person could read the list with this step. Otherwise, why the step cannot read it all."""
    limit: int | None

    @classmethod
    def draw(cls, seed):
        rng = random.Random(seed)
        layout, pager = LAYOUTS[seed % len(LAYOUTS)], rng.choice(PAGERS)
        pager = "none" if layout == "virtual boxes" and pager in GROWING else pager
        size = rng.choice([3, 4, 5, 10])
        length = rng.randint(2, size * (5 if pager == "window" else 3))
        customers = sorted(rng.choice(["Acme", "Birch & Co", "Øst", "Total Oil"]) for _ in range(length))
        records = [(f"R-{n}", name, f"{rng.randint(1, 900)}.50") for n, name in enumerate(customers, 1)]
        size = length if pager == "none" else size
        faults = ["", "", "", "page 2 fails"] + ["no next", "wrong next"] * (pager not in SCROLLED)
        fault = rng.choice(faults) if length > size else ""
        limit = rng.randint(1, length + 1) if rng.random() < 0.15 else None
        return cls(
            layout,
            pager,
            rng.choice([*LANGUAGES]),
            records,
            size,
            rng.choice(["", "", "range", "page"]),
            fault,
            limit,
        )

    @property
    def columns(self):
        return ("Ref", "Customer", "Actual Amount") if self.layout == "grouped" else COLUMNS

    @property
    def next(self):
        """The name that a person would give for the pager's control."""
        if self.fault == "no next" or self.pager in ("none", *SCROLLED):
            return None
        if self.fault == "wrong next":
            return "Onward"
        if self.pager == "icons":
            return {"css": "#steps button:last-child"}
        return self._say(2, n=self.size) if "load more" in self.pager else self._say(0)

    @property
    def expected(self):
        return [dict(zip(self.columns, record, strict=True)) for record in self.records[: self.limit]]

    async def handle(self, request):
        page = int(request.query.get("s", 1))
        if page == 2 and self.fault == "page 2 fails":
            return web.Response(status=500)
        body = self._page(page)
        if "part" not in request.query:
            body = f"<!doctype html><h1>Orders</h1><main id=list>{body}</main>{self._script()}"
        return web.Response(text=body, content_type="text/html")

    def _say(self, phrase, **numbers):
        text = LANGUAGES[self.language][phrase].format(**numbers)
        return text.translate(ARABIC_DIGITS) if self.language == "ar" else text

    def _page(self, page):
        length, grows = len(self.records), self.pager in GROWING
        last = -(-length // self.size)
        first, end = 0 if grows else (page - 1) * self.size, min(page * self.size, length)
        counts = {
            "range": self._say(4, a=first + 1, b=end, n=length),
            "page": "" if grows else self._say(5, p=page, last=last),
        }
        rows = [tuple(map(html.escape, record)) for record in self.records[first:end]]
        return f"{self._rows(rows)}{self._pager(page, last, length - end)}<p>{counts.get(self.count, '')}</p><p>Notes: 0</p>"

    def _pager(self, page, last, left):
        def link(to, text):
            return f"<a href='?s={to}'>{text}</a> " if 1 <= to <= last else f"<span>{text}</span> "

        def button(to, text):
            return f"<button onclick='go({to})' {'' if 1 <= to <= last else 'disabled'}>{text}</button>"

        def numbers(start, end):
            digits = ARABIC_DIGITS if self.language == "ar" else {}
            return "".join(
                link(0 if n == page else n, str(n).translate(digits))
                for n in range(start, min(end, last) + 1)
            )

        match self.pager:
            case "links" | "buttons":
                control = link if self.pager == "links" else button
                return f"<div>{control(page - 1, self._say(1))}{control(page + 1, self._say(0))}</div>"
            case "icons":
                icon = "<svg width=9 height=9></svg>"
                return f"<div id=steps>{button(page - 1, icon)}{button(page + 1, icon)}</div>"
            case "position":
                back, forward = (
                    f"<span class='arrow-{way} {'' if 1 <= to <= last else 'disabled'}' style=padding:9px onclick='go({to})'></span>"
                    for way, to in [("left", page - 1), ("right", page + 1)]
                )
                return f"<div class=pagination>{back}<span onclick=''>{self._say(5, p=page, last=last)}</span>{forward}</div>"
            case "load more box":
                return (
                    f"<div onclick='go({page + 1})'>{self._say(2, n=min(left, self.size))}</div>"
                    if left
                    else ""
                )
            case "numbers":
                return f"<div>{numbers(1, last)}</div>"
            case "window":
                start = (page - 1) // 2 * 2 + 1
                return f"<div>{link(start - 1, '...') * (start > 1)}{numbers(start, start + 1)}{link(start + 2, '...') * (start + 2 <= last)}</div>"
            case "sizes":
                return f"<div class=pagination>{numbers(1, last)}{link(page + 1, self._say(0))} <span>{self.size}</span>, <a href=?n=50>50</a>, <a href=?n=100>100</a></div>"
            case "load more":
                return button(page + 1, self._say(2, n=min(left, self.size))) if left else ""
        return ""

    def _script(self):
        triggers = {
            "observer": "new IntersectionObserver(([end]) => end.isIntersecting && more()).observe(document.body.appendChild(document.createElement('hr')))",
            "scroll": "onscroll = () => scrollY + innerHeight > document.body.scrollHeight - 50 && more()",
            "late scroll": "let wait; onscroll = () => { clearTimeout(wait); wait = setTimeout(more, 150) }",
        }
        return f"""<script>let page = 1, busy = false;
        async function go(to) {{
          busy = true; const answer = await fetch(`?part&delay=20&s=${{to}}`);
          if (answer.ok) [list.innerHTML, page] = [await answer.text(), to];
          busy = false;
        }}
        const more = () => !busy && page * {self.size} < {json.dumps(len(self.records))} && go(page + 1);
        {triggers.get(self.pager, "")}</script>"""

    def _rows(self, rows):
        def cells(row, tag="td", more=""):
            return "".join(f"<{tag} {more}>{cell}</{tag}>" for cell in row)

        def body(some):
            return "".join(f"<tr>{cells(row)}" for row in some)

        def total(some):
            return f"{sum(float(row[2]) for row in some):,.2f}"

        head, label = f"<thead><tr>{cells(COLUMNS, 'th')}</thead>", self._say(3)
        groups = [[row for row in rows if row[1] == name] for name in dict.fromkeys(row[1] for row in rows)]
        table = "<table style='table-layout:fixed;width:600px'>"
        match self.layout:
            case "grouped":
                lines = "".join(f"<tr>{cells((ref, name, 7, amount))}" for ref, name, amount in rows)
                return f"{table}<tr><th rowspan=2>Ref<th rowspan=2>Customer<th>Budget<th>Actual<tr><th>Amount<th>Amount{lines}</table>"
            case "rowspans":
                lines = (
                    f"<tr><td>{row[0]}{f'<td rowspan={len(group)}>{row[1]}' * (row is group[0])}<td>{row[2]}"
                    for group in groups
                    for row in group
                )
                return f"{table}{head}{''.join(lines)}</table>"
            case "split":
                return f"<div>{table}{head}</table></div><div style='max-height:120px;overflow:auto'>{table}{body(rows)}</table></div>"
            case "fixed":
                copy = f"<table style='position:absolute;top:0;background:white'><thead><tr><th>Ref</thead>{body(row[:1] for row in rows)}</table>"
                return f"<div style=position:relative>{table}{head}{body(rows)}</table>{copy}</div>"
            case "subtotals":
                lines = (
                    f"{body(group)}<tr><td colspan=2>{label} {group[0][1]}<td>{total(group)}"
                    for group in groups
                )
                return f"{table}{head}{''.join(lines)}<tr><th colspan=2>{label}<td>{total(rows)}</table>"
            case "footer":
                return f"{table}{head}{body(rows)}<tfoot>{body([(label, '', total(rows))])}</table>"
            case "bold total":
                return (
                    f"{table}{head}{body([*rows, (f'<b>{label}</b>', '', f'<b>{total(rows)}</b>')])}</table>"
                )
            case "headings":
                return f"{table}{head}{''.join(f'<tr><th colspan=3>{group[0][1]}{body(group)}' for group in groups)}</table>"
            case "hidden cell":
                return f"{table}{head}{''.join(f'<tr><td hidden>id{cells(row)}' for row in rows)}</table>"
            case "aria":
                lines = (
                    f"<div role=row style=display:flex;gap:9px>{cells(row, 'div', 'role=columnheader' if row is COLUMNS else 'role=gridcell')}</div>"
                    for row in [COLUMNS, *rows]
                )
                return f"<div role=grid>{''.join(lines)}</div>"
            case "boxes":
                first, *rest = (
                    f"<div style=display:flex>{cells(row, 'div', 'style=flex:1')}</div>"
                    for row in [COLUMNS, *rows]
                )
                return f"<div>{first}<div>{''.join(rest)}</div></div>"
            case "virtual boxes":
                first, *rest = (
                    f"<div style='display:flex;height:24px;width:100%;position:absolute;top:{at * 24}px'>{cells(row, 'div', 'style=flex:1')}</div>"
                    for at, row in enumerate(
                        [[f"<span>{name}</span> <small>str</small>" for name in COLUMNS], *rows]
                    )
                )
                draw = f"const at = Math.max(0, Math.floor(scrollTop / 24) - 2); firstChild.innerHTML = {json.dumps(first)} + {json.dumps(rest)}.slice(at, at + 7).join('')"
                return f'<div style=height:96px;overflow:auto onscroll="{html.escape(draw)}"><div style=position:relative;height:{len(rows) * 24 + 24}px>{first}{"".join(rest[:7])}</div></div>'
            case "css grid":
                return f"<div style='display:grid;grid-template-columns:1fr 1fr 1fr'>{''.join(cells(row, 'div') for row in [COLUMNS, *rows])}</div>"
            case "cards":
                cards = (
                    "".join(f"<dt>{name}<dd>{cell}" for name, cell in zip(COLUMNS, row, strict=True))
                    for row in rows
                )
                return f"<div style=display:flex;flex-wrap:wrap>{''.join(f'<article style=width:300px><dl>{card}</dl></article>' for card in cards)}</div>"
            case "inline cards":
                return f"<ul>{''.join(f'<li><p><b>Ref:</b> {a}<p>Customer: {b}<p><span>Amount</span> <span>{c}</span>' for a, b, c in rows)}</ul>"
        return f"{table}{head}{body(rows)}</table>"
