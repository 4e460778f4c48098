"""A `done_when` on a long list, by its page and by its JSON, and one for each pass of a loop."""

from aiohttp import web

from benchmarks.scaling import pages
from benchmarks.scaling.bench import HTTP, INTERFACES, PYTHON

SAVE = [{"fill": "Note", "with": "${note}"}, {"click": "Save"}]


def _lists(at, size):
    """The paths of a list as a page and as JSON. It ends with a row for each note that has been saved."""

    def rows():
        saved = ({"Number": each["note"], "Customer": "New", "Total": "0"} for each in at.pages.posts)
        return [*pages.orders(size), *saved]

    async def as_page(_):
        body = "".join(f"<tr><td>{'<td>'.join(row.values())}" for row in rows())
        head = "<!doctype html><table><thead><tr><th>Number<th>Customer<th>Total<tbody>"
        return web.Response(text=f"{head}{body}</table>", content_type="text/html")

    async def as_json(_):
        return web.json_response({"count": len(rows()), "rows": rows()})

    return at.page(as_page), at.page(as_json)


def _proofs(at, size, note):
    page, data = _lists(at, size)
    return {
        "page": [{"open": page}, {"expect": "New", "in_row": {"Number": note}}],
        "JSON": [{"request": data, "in": "rows", "expect_row": {"Number": note}}],
    }


async def done_when(at):
    for kind in ("page", "JSON"):
        for interface in INTERFACES:

            async def prepare(size, kind=kind, interface=interface):
                name = at.playbook(
                    {"open": at.page(pages.DESK)},
                    *SAVE,
                    params={"note": {"type": "text", "default": "n1"}},
                    done_when=_proofs(at, size, "${note}")[kind],
                )

                async def job():
                    result = await at.run(interface, playbook=name)
                    assert ([write.evidence for write in result.writes], result.verified) == (
                        ["done_when"],
                        True,
                    )
                    return result.actions[-1]

                return job

            yield await at.compare(f"`done_when` by its {kind}", interface, 500, "rows", prepare)


async def step_done_when(at):
    for kind, interface in (("page", PYTHON), ("JSON", HTTP)):
        fill = {"fill": "Note", "with": "${item}"}
        save = {"click": "Save", "done_when": _proofs(at, 20, "${item}")[kind]}
        loop = {"for_each": "${items}", "steps": [fill, save]}
        name = at.playbook({"open": at.page(pages.DESK)}, loop, params={"items": "list"})

        async def prepare(size, name=name, interface=interface):
            items = [f"n{n}" for n in range(size)]

            async def job():
                result = await at.run(interface, playbook=name, params={"items": items})
                assert result.verified and [post["note"] for post in at.pages.posts] == items
                return result.actions[-1]

            return job

        yield await at.compare(
            f"a step's `done_when` in a loop, by its {kind}", interface, 4, "passes", prepare
        )


CASES = {each.__name__: each for each in (done_when, step_done_when)}
