"""One step on a large page, or with a large file. Its target is the last one on the page."""

import random

from aiohttp import web

from benchmarks.scaling import pages
from benchmarks.scaling.bench import CLI, HTTP, PYTHON
from tests.support.rig import until

ROWS, MEGABYTES = 500, 2
BY_CSS = {"css": "li", "cells": {"Name": "b"}}


def on_page(case, interface, page, unit, step, *, seen=None, gives=None, fails=None):
    """`step`, and what the server has `seen` or the step `gives`, are functions of the last item's index."""

    async def measure(at):
        async def prepare(size):
            last = size - 1
            # A job that only enters values is no success.
            path, steps = at.page(page(size)), step(last)
            name = at.playbook({"open": path}, *steps, *[{"expect_url": path}] * bool(seen))

            async def job():
                result = await at.run(interface, "failed" if fails else "succeeded", playbook=name)
                if seen:
                    await until(lambda: f"/seen/{seen(last)}" in at.pages.gets, 5)
                assert not gives or result.data == {"it": gives(last)}
                assert not fails or fails(last) in result.error.message, result.error.message
                return result.actions[-2 if seen else -1]

            return job

        yield await at.compare(case, interface, ROWS, unit, prepare)

    return measure


def _order(index):
    return pages.orders(index + 1)[index]


def _row(index):
    return {"in_row": {"Number": _order(index)["Number"]}}


async def request(at):
    async def prepare(size):
        rows = pages.orders(size)

        async def answer(_):
            return web.json_response(rows)

        name = at.playbook({"request": f"GET {at.page(answer)}", "as": "rows"})

        async def job():
            result = await at.run(HTTP, playbook=name)
            assert result.data["rows"] == rows
            return result.actions[-1]

        return job

    yield await at.compare("`request`", HTTP, ROWS, "records", prepare)


def _content(megabytes):
    return random.Random(megabytes).randbytes(megabytes * 10**6)


async def upload(at):
    async def prepare(size):
        (file := at.arena.folder / f"{size}.bin").write_bytes(_content(size))
        name = at.playbook(
            {"open": at.page(pages.UPLOAD)},
            {"upload": "Attachment", "file": "${file}"},
            {"click": "Send", "expect": f"Got {size * 10**6} bytes"},
            params={"file": "file"},
        )

        async def job():
            return (await at.run(PYTHON, playbook=name, params={"file": file})).actions[-1]

        return job

    async def take(sent):
        part = await (await sent.multipart()).next()
        size = 0
        while chunk := await part.read_chunk(2**20):
            size += len(chunk)
        return web.Response(text=f"Got {size} bytes")

    at.pages.routes["/files"] = take
    yield await at.compare("`upload`, and send", PYTHON, MEGABYTES, "MB", prepare)


async def download(at):
    async def prepare(size):
        content = _content(size)

        async def answer(_):
            return web.Response(body=content, headers={"Content-Disposition": "attachment; filename=a.bin"})

        name = at.playbook({"open": at.page(f"<a href={at.page(answer)}>Export</a>")}, {"download": "Export"})

        async def job():
            result = await at.run(PYTHON, playbook=name)
            assert await at.arena.client.file(result.run_id, result.files[0].name) == content
            return result.actions[-1]

        return job

    yield await at.compare("`download`, and fetch", PYTHON, MEGABYTES, "MB", prepare)


# fmt: off
CASES = {
    "open": on_page("`open`", HTTP, pages.table, "rows", lambda n: []),
    "click": on_page("`click`", HTTP, pages.buttons, "buttons",
                     lambda n: [{"click": f"Open ticket {n}"}], seen=str),
    "click_in_row": on_page("`click` with `in_row`", PYTHON, pages.table, "rows",
                            lambda n: [{"click": "Edit", **_row(n)}], seen=lambda n: _order(n)["Number"]),
    "fill": on_page("`fill`", CLI, pages.fields, "fields",
                    lambda n: [{"fill": f"Price {n}", "with": "12"}], seen=lambda n: f"{n}/12"),
    "fill_hidden": on_page("`fill`, beside hidden fields", PYTHON, pages.hidden_fields, "fields",
                           lambda n: [{"fill": "Reason", "with": "Late"}], seen=lambda n: "Late"),
    "fill_unnamed": on_page("`fill`, beside unnamed fields", HTTP, pages.sheet, "fields",
                            lambda n: [{"fill": "Reason", "with": "Late"}], seen=lambda n: "Late"),
    "select": on_page("`select`", HTTP, pages.options, "options",
                      lambda n: [{"select": "Product", "option": f"Product {n}"}], seen=str),
    "check": on_page("`check`", PYTHON, pages.boxes, "boxes",
                     lambda n: [{"check": f"Permission {n}"}], seen=str),
    "hover": on_page("`hover`", CLI, pages.cards, "cards",
                     lambda n: [{"hover": f"Card {n}"}], seen=lambda n: f"over/{n}"),
    "press": on_page("`fill` and `press`", HTTP, pages.table, "rows",
                     lambda n: [{"fill": "Note", "with": "Late"}, {"press": "Enter"}], seen=lambda n: "form"),
    "scroll": on_page("`scroll`", PYTHON, pages.cards, "cards",
                      lambda n: [{"scroll": "The end"}], seen=lambda n: "end"),
    "drag": on_page("`drag`", HTTP, pages.cards, "cards",
                    lambda n: [{"drag": f"Card {n}", "to": f"Card {n - 3}"}],
                    seen=lambda n: f"{n}/on/{n - 3}"),
    "double_click": on_page("`double_click`", PYTHON, pages.cards, "cards",
                            lambda n: [{"double_click": f"Card {n}"}], seen=lambda n: f"twice/{n}"),
    "right_click": on_page("`right_click`", CLI, pages.cards, "cards",
                           lambda n: [{"right_click": f"Card {n}"}], seen=lambda n: f"menu/{n}"),
    "type": on_page("`click` and `type`", HTTP, pages.fields, "fields",
                    lambda n: [{"click": f"Price {n}"}, {"type": "12"}], seen=lambda n: f"{n}/12"),
    "row_gone": on_page("`expect_no` for a row", CLI, pages.table, "rows",
                        lambda n: [{"expect_no": "9", "in_row": {"Number": "9"}}]),
    "read_cards": on_page("`read_table` with `cells`", PYTHON, pages.cards, "cards",
                          lambda n: [{"read_table": ["Name"], "as": "it", **BY_CSS}],
                          gives=lambda n: [{"Name": f"Card {each}"} for each in range(n + 1)]),
    "expect": on_page("`expect`", CLI, pages.table, "rows", lambda n: [{"expect": _order(n)["Number"]}]),
    "expect_no": on_page("`expect_no`", HTTP, pages.table, "rows", lambda n: [{"expect_no": "Overdue"}]),
    "read": on_page("`read` with `in_row`", PYTHON, pages.table, "rows",
                    lambda n: [{"read": "Total", "as": "it", **_row(n)}], gives=lambda n: _order(n)["Total"]),
    "read_table": on_page("`read_table`", CLI, pages.table, "rows",
                          lambda n: [{"read_table": ["Number", "Customer", "Total"], "as": "it"}],
                          gives=lambda n: pages.orders(n + 1)),
    "missing": on_page("a missing target", HTTP, pages.buttons, "buttons",
                       lambda n: [{"click": "Open tickt 77"}], fails=lambda n: 'mean "Open ticket 77"'),
    "ambiguous": on_page("an ambiguous target", PYTHON, pages.styled_boxes, "boxes",
                         lambda n: [{"check": "Allowed"}], fails=lambda n: f"fits {n + 1} controls"),
    **{each.__name__: each for each in (request, upload, download)},
}
# fmt: on
