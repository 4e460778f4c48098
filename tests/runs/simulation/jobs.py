"""Draws a job of one to four writes, and builds its playbook."""

from dataclasses import dataclass, field
from itertools import accumulate

from deskhand.playbooks import steps as s
from deskhand.playbooks.playbook import Param, Plan, Playbook, WriteRule
from deskhand.playbooks.site import RequestPattern, Site

URL = "https://shop.example.com"
ITEMS = ["a", "b", "c"]


def pick(rng, **weights):
    """The first choice is the plainest, which is what Hypothesis shrinks to."""
    roll = rng.randrange(sum(weights.values()))
    return next(
        name for name, bound in zip(weights, accumulate(weights.values()), strict=True) if roll < bound
    )


def chance(rng, percent):
    return rng.randrange(100) >= 100 - percent


@dataclass
class Form:
    """One click that writes. In a loop, its writes are named `w1a`, `w1b` and so on."""

    name: str
    kind: str
    check: str
    guard: str
    approval: str
    double: bool
    """Its script sends a second write once the first is answered."""
    follows: "Form | None" = None
    """Only that form's answer leads to this one, as in a wizard."""
    redirects: bool = False
    looped: bool = False
    listed: bool = True
    proofs: list = field(default_factory=list)
    """The writes that each `done_when` over it looks for."""

    @property
    def template(self):
        return self.name + "${item}" * self.looped

    def instances(self):
        return [self.name + item for item in ITEMS] if self.looped else [self.name]


def draw_plan(rng):
    """Gives the plan and its forms by name."""
    forms, steps, own, used = [], [], [], {}
    count = 1 + rng.randrange(4)
    while len(forms) < count:
        place = pick(rng, top=5, loop=2, use=2, use_in_loop=1)
        group = _draw_group(rng, len(forms), 1 + rng.randrange(count - len(forms)), looped="loop" in place)
        forms += group
        block = [step for form in group for step in _steps_of(form)]
        if "use" in place:
            inner = used[group[0].name] = _playbook(rng, group[0].name, block, group, group, inner=True)
            block = [s.Use(playbook=inner.name, params={"item": "${item}"} if "loop" in place else {})]
        else:
            own += group
        steps += [s.ForEach(items="${items}", steps=tuple(block))] if "loop" in place else block
    playbook = _playbook(rng, "job", steps, own, forms, inner=False)
    plan = Plan(site=Site(name="shop", url=URL), playbook=playbook, params={"items": ITEMS}, used=used)
    return plan, {form.name: form for form in forms}


def _draw_group(rng, first, size, *, looped):
    group = []
    for number in range(first, first + size):
        kind = pick(rng, page=1, fetch=1)
        form = Form(
            name=f"w{number}",
            kind=kind,
            check=pick(rng, own=4, alone=2, none=3, done_when=2),
            guard=pick(rng, none=6, hold=1, paid=1),
            approval=pick(rng, none=8, rule=1, step=1, ask=1),
            double=kind == "fetch" and chance(rng, 20),
            looped=looped,
        )
        if group and form.guard != "paid" and chance(rng, 40):
            form.follows, group[-1].redirects = group[-1], group[-1].kind == "page" and chance(rng, 50)
        group.append(form)
    return group


def _expect(text, kind="expect"):
    return (s.Check(kind=kind, text=text),)


def _proof(writes):
    return (s.Open(url="/list"), *(s.Expect(checks=_expect(f"row {write}")) for write in writes))


def _steps_of(form):
    name = form.template
    if form.guard == "paid":
        yield s.Open(url="/list")
        yield s.When(condition=s.Sees(text=f"row {name}"), steps=(s.Finish(outcome="paid"),))
    if not form.follows:
        yield s.Open(url=f"/form/{name}")
    if form.guard == "hold":
        yield s.Expect(checks=_expect(f"hold {name}", "expect_no"))
    if form.approval == "ask":
        yield s.Ask(question=f"Why {name}?", store_as="why")
    yield s.Fill(target=(s.Locator(name=name),), text="5")
    if form.approval == "step":
        yield s.Approve(question=f"Send {name}?")
    banner = _expect(f"saved {name}")
    last = name + "+" * form.double
    yield s.Click(
        target=(s.Locator(name=name),),
        checks=banner if form.check == "own" else (),
        done_when=_proof([last]) if form.check == "done_when" else (),
    )
    if form.check == "alone":
        yield s.Expect(checks=banner)


def _playbook(rng, name, steps, own, covered, *, inner):
    about = {"none": [], "last": covered[-1:], "first": covered[:1], "all": covered}[
        pick(rng, none=2, last=3, first=2, all=1)
    ]
    proved = [
        write + "+" * form.double
        for form in about
        for write in ([form.template] if inner else form.instances()[-1:])
    ]
    for form in covered:
        form.proofs.append(proved)
    listed = any(form.approval == "rule" for form in own) or chance(rng, 60)
    rules = [
        WriteRule(
            request=RequestPattern(method="POST", url=f"/{form.name}{part}/*"),
            approve=s.Approval() if form.approval == "rule" and not part else None,
        )
        for form in own
        for part in ("", "-more")[: 1 + form.double]
    ]
    for form in own:
        form.listed = listed
    return Playbook(
        name=name,
        params={"item": Param(default="")} if inner else {},
        steps=_numbered(steps, ""),
        may_write=tuple(rules) if listed else None,
        done_when=_numbered(_proof(proved), "done_when.") if proved else (),
        skip_if_done=bool(proved) and chance(rng, 25),
    )


def _numbered(steps, prefix):
    def numbered(step, name):
        inside = {"steps": _numbered(step.steps, f"{name}.")} if isinstance(step, s.When | s.ForEach) else {}
        if isinstance(step, s.PageStep):
            inside["done_when"] = _numbered(step.done_when, f"{name}.done_when.")
        return step.model_copy(update={"id": name, **inside})

    return tuple(numbered(step, f"{prefix}{number}") for number, step in enumerate(steps, 1))
