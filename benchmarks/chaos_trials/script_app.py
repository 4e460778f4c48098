"""An app whose script sends a refund with `fetch` and then goes to its home page.

Its job meets every condition under which Deskhand holds that page back while `done_when` is asked.
The refunds go into the shop's table, where nothing makes one unique.
"""

from datetime import UTC
from urllib.parse import parse_qsl

from deskhand.runs.reports import StepReport
from tests.support import kiosk
from tests.support.rig import example

FORM, HOME, LIST = "/app/refunds/add/", "/app/home/", "/app/refunds/"
PLAYBOOK = f"""\
params: {{order: text}}
steps:
  - open: {FORM}
  - fill: Order
    with: ${{order}}
  - fill: Amount
    with: "5"
  - fill: Reason
    with: for ${{order}} (${{run.id}})
  - click: Save
may_write:
  - request: POST {FORM}
    carrying: {{order: "${{order}}", amount: "5"}}
done_when:
  - open: {LIST}?q=${{run.id}}
  - expect: Order ${{order}}
    in_row: {{Reason: "for ${{order}} (${{run.id}})"}}
"""
_SCRIPT = f"""<p role=alert></p><script>
document.forms[0].onsubmit = async (event) => {{
  event.preventDefault();
  const body = new URLSearchParams(new FormData(event.target));
  const answer = await fetch("{FORM}", {{method: "POST", body}}).catch(() => null);
  if (answer?.ok) location = "{HOME}";
  else if (answer?.status === 401) location = "/admin/login/";
  else document.querySelector("[role=alert]").textContent = "Something went wrong.";
}};
</script>"""


def write_playbooks(folder, url):
    """The site file is the shop's without `rejected_when`, under which the next page is always read."""
    lines = example("site").replace("${env.SHOP_URL}", url).splitlines(keepends=True)
    site = "".join(line for line in lines if not line.startswith("rejected_when:"))
    (folder / "script").mkdir()
    (folder / "script/site.yaml").write_text(site)
    (folder / "script/refund.yaml").write_text(PLAYBOOK)


async def page_held_at(runs, run_id):
    """The time at which the run's history records a step that held its next page, or None."""
    steps = set()
    async for event in runs.handle(run_id).fetch_history_events():
        if event.activity_task_scheduled_event_attributes.activity_type.name == "step":
            steps.add(event.event_id)
        completed = event.activity_task_completed_event_attributes
        if completed.scheduled_event_id in steps:
            [report] = await runs.temporal.data_converter.decode(completed.result.payloads, [StepReport])
            if report.holds_next_page:
                return event.event_time.ToDatetime(UTC).timestamp()
    return None


class ScriptApp(kiosk.Kiosk):
    """It signs in as the shop does."""

    def __enter__(self):
        super().__enter__()
        self._server.RequestHandlerClass = _Handler
        return self


class _Handler(kiosk._Handler):
    def route(self):
        path, _, search = self.path.partition("?")
        if path not in (FORM, HOME, LIST):
            return super().route()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.fields = dict(parse_qsl(body or search))
        self.cookies = self.headers.get("Cookie", "").split("; ")
        if kiosk._SESSION not in self.cookies:
            return self.answer(401) if self.command == "POST" else self.redirect("/admin/login/")
        if self.command == "POST":
            sql = """insert into shop_refund (order_id, amount, reason)
                select id, ?, ? from shop_order where number = ?"""
            self.server.query(sql, *(self.fields[name] for name in ("amount", "reason", "order")))
            return self.answer(201)
        if path == FORM:
            return self.page(kiosk._form(*map(kiosk._input, ("order", "amount", "reason"))) + _SCRIPT)
        return self.refunds() if path == LIST else self.page("<h1>Shop</h1>")

    do_GET = do_POST = route
