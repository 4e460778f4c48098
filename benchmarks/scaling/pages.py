"""Pages of any size. Each tells the server what was done to it, by `GET /seen/WHAT`."""

TELL = "<script>const tell = (what) => fetch(`/seen/${what}`)</script>"
NAMES = ("Ada Okafor", "José Lindqvist", "Mei O'Neil", "Ravi Duarte", "Zoë Haddad", "Tom Ito", "Ines Berg")


def orders(count):
    return [
        {"Number": f"{10000 + n}", "Customer": NAMES[n % len(NAMES)], "Total": f"{n * 37 % 900}.50"}
        for n in range(count)
    ]


def table(count, button="Save"):
    """A list with a button in each row, under a form."""
    rows = "".join(
        f"<tr><td>{row['Number']}<td>{row['Customer']}<td>{row['Total']}"
        f"<td><button onclick='tell({row['Number']})'>Edit</button>"
        for row in orders(count)
    )
    return f"""{TELL}<h1>Orders</h1>
        <form onsubmit="tell('form'); said.append('Filed'); return false">
        <label>Note <input name=note></label>
        <button id=save name=save>{button}</button></form><p id=said></p>
        <table><thead><tr><th>Number<th>Customer<th>Total<th>Actions<tbody>{rows}</table>"""


def _each(count, item):
    return "".join(item.replace("#", str(n)) for n in range(count))


def buttons(count):
    return TELL + _each(count, "<p><button onclick='tell(#)'>Open ticket #</button>")


def fields(count):
    field = "<p><label for=f#>Price #</label> <input id=f# name=f# oninput='tell(`#/${value}`)'>"
    return f"{TELL}<form>{_each(count, field)}</form>"


def options(count):
    return f"""{TELL}<label for=list>Product</label>
        <select id=list onchange='tell(value)'>{_each(count, "<option value=#>Product #")}</select>"""


def boxes(count):
    return TELL + _each(
        count, "<div><label><input type=checkbox onchange='tell(#)'> Permission #</label></div>"
    )


def styled_boxes(count):
    """Each box is hidden, and its label stands in for it."""
    return _each(count, "<div><input type=checkbox id=b# hidden><label for=b#>Allowed</label></div>")


def hidden_fields(count):
    """The page that confirms a bulk action."""
    ids = _each(count, "<input type=hidden name=id value=#>")
    return f"{TELL}<form>{ids}Reason <input oninput='tell(value)'></form>"


def sheet(count):
    """Fields with no labels, in a table with no head."""
    row = "<tr><td><input name=a#><td><input name=b#>"
    return f"""{TELL}<form><fieldset><table>{_each(count // 2, row)}</table></fieldset>
        <p>Reason <input oninput='tell(value)'></form>"""


def cards(count):
    card = (
        "<li draggable=true onmouseenter='tell(`over/#`)' ondragstart='held = #'"
        " ondblclick='tell(`twice/#`)' oncontextmenu='tell(`menu/#`); return false'"
        " ondragover='return false' ondrop='tell(`${held}/on/#`)'><b>Card #</b> <small>due soon</small>"
    )
    return f"""{TELL}<style>li {{ padding: 8px }}</style><ul>{_each(count, card)}</ul><p id=end>The end</p>
        <script>
        new IntersectionObserver(([end]) => end.isIntersecting && tell("end")).observe(end)</script>"""


DESK = """<h1>Desk</h1><label>Note <input id=note></label> <button onclick="save()">Save</button>
    <button onclick="count.textContent++">Count</button> <p>Counted <span id=count>0</span></p>
    <p role=status id=said></p>
    <script>async function save() {
      const body = new URLSearchParams({ note: note.value, count: count.textContent });
      await fetch(`/notes/${note.value}`, { method: "POST", body });
      said.textContent = `Saved ${note.value}`;
    }</script>"""

UPLOAD = """<form><label>Attachment <input type=file name=file></label> <button>Send</button></form>
    <p id=said><script>document.forms[0].onsubmit = async (event) => {
      event.preventDefault();
      const answer = await fetch("/files", { method: "PUT", body: new FormData(event.target) });
      said.textContent = await answer.text();
    }</script>"""
