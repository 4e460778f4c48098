"""A model of a site, a worker and a person, behind the effects of the real run core. It knows the truth."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count

from deskhand.core.errors import Code, Error
from deskhand.core.results import ActionResult
from deskhand.guardrails.writes.rulings import Authority, Refusal, Rulings
from deskhand.guardrails.writes.types import Answer, Write
from deskhand.playbooks import steps as s
from deskhand.playbooks.values import render
from deskhand.runs.context import RunContext
from deskhand.runs.decisions import Reply
from deskhand.runs.reports import Fence, Marker, StepReport
from tests.runs.simulation.jobs import URL, chance, pick

START = datetime(2030, 1, 1, tzinfo=UTC)
FATES = {
    "lands": 0,  # Its weight is the job's luck.
    "lands_objected": 1,
    "objected": 2,
    "objected_behind_a_banner": 2,
    "ignored": 2,
    "ignored_behind_a_banner": 1,
    "rejected": 1,
    "lands_answer_lost": 3,
    "answer_lost": 2,
    "lands_late": 2,
    "lands_worker_lost": 2,
    "worker_lost": 1,
}
OUTAGE_MINUTES = 15
OUTAGE_SECONDS = (2, 40, 180, 600, 3600)


class WorkerLost(Exception):
    pass


class Terminated(BaseException):
    """The execution ends here, and leaves only its last stored record and its markers."""


class StepFailed(Exception):
    def __init__(self, code, **details):
        self.error = Error(code=code, message=code.value, details=details)


@dataclass
class Truth:
    """What outlasts every execution: the site's rows, the store, and what people have said."""

    forms: dict
    luck: int
    old_rows: set
    holds: set
    now: datetime = START
    bad_day: bool = False
    """The site has outages."""
    pauses: int = 0
    """The chance in 100 that the worker falls silent during a step, and comes back within the wait."""
    down: tuple = (START, START)
    """The start and the end of its latest outage."""
    waits: int = 0
    replaced: int = 0
    """How often a run has left a worker that had only paused."""
    seconds_down: float = 0
    commits: list = field(default_factory=list)
    """Each write that the site took, with the time from which it shows."""
    fates: dict = field(default_factory=dict)
    sent: list = field(default_factory=list)
    checked: set = field(default_factory=set)
    """The writes after which a check or a `done_when` has held in good time."""
    last_action: list = field(default_factory=list)
    markers: list = field(default_factory=list)
    record: str = ""
    asked: Counter = field(default_factory=Counter)
    approved: set = field(default_factory=set)
    stopped: bool = False
    terminated: bool = False
    ids: count = field(default_factory=count)
    story: list = field(default_factory=list)

    def is_down(self):
        return self.now < self.down[1]

    def go_down(self, seconds):
        self.story.append(f"the site is down for {seconds} s")
        self.down = self.now, self.now + timedelta(seconds=seconds)
        self.seconds_down += seconds

    def landed(self):
        return [name for name, _ in self.commits]

    def shows(self, name):
        return name in self.old_rows or any(n == name and since <= self.now for n, since in self.commits)

    def form_of(self, name):
        return self.forms[name[:2]]


class World(RunContext):
    """One execution of a run."""

    def __init__(self, job, state, truth, rng):
        super().__init__(job, state)
        self.truth, self.rng = truth, rng
        self.browser, self.previous = False, None
        self.tabs = {False: Tab(), True: Tab()}

    def hold_next_page(self, report):
        """The site's objection is on that page, so it is reported only when the job's tab is used again."""
        if report.failure or len(report.answers) != 1:
            return report
        self.truth.story.append("the next page is held")
        self.tabs[False].unread = report.answers
        unread = report.answers[0].model_copy(update={"note": None})
        return report.model_copy(update={"holds_next_page": True, "answers": (unread,)})

    def now(self):
        return self.truth.now

    async def sleep(self, seconds):
        self.truth.now += timedelta(seconds=seconds * 8)

    def log(self, step, frame, report, outcome=None):
        """Without the step in words, which would take a third of the simulation's time."""
        self.state.actions.append(ActionResult(step=frame.key(step), action="", outcome="", duration_ms=0))

    def has_browser(self):
        return self.browser

    def history(self):
        return "long" if chance(self.rng, 10) else "short"

    async def get_ready(self):
        self.browser = True

    async def run_agent(self, job):
        raise AssertionError("No model is set.")

    def lose_browser(self):
        self.browser = self.page.on_track = self.page.must_close = False
        self.previous, self.tabs = None, {False: Tab(), True: Tab()}

    def save(self):
        self.truth.record = self.state.model_dump_json()

    async def wait_for_reply(self, question, *, keep_page):
        truth, waiting = self.truth, question.waiting
        if not keep_page:
            self.lose_browser()
        self.state.ask(question)
        self.save()
        self.maybe_interrupt()
        mood = pick(self.rng, yes=18, no=1, away=1)
        truth.story.append(f"{waiting.question}: {mood}")
        if mood != "away" and not self.state.ending:
            truth.asked[waiting.question] += waiting.kind == "answer"
            self.state.take_reply(Reply(by="lead", approved=mood == "yes", answer="Why not"), self.now())
            if mood == "yes" and waiting.kind == "approval":
                truth.approved.add(waiting.write.fields["id"][0] if waiting.write else waiting.question[5:-1])
        self.state.end_wait()
        self.state.raise_if_ending()
        self.save()

    async def wait_for_site(self, seconds, *, asked, keep_page):
        assert seconds >= min(1, self.patience()), "The site was tried again with no pause."
        assert seconds >= asked, "Retry-After was not heeded."
        assert self.state.ledger.binding() or not keep_page, "A browser was held with no need."
        if not keep_page:
            self.lose_browser()
        self.truth.now += timedelta(seconds=seconds)
        self.truth.waits += 1
        self.maybe_interrupt()

    async def report_site_up(self):
        self.truth.story.append("the site is up")

    def miss_the_worker(self, writes):
        """The worker has done the step, and its report is late. A run that does not wait never gets it."""
        waits = self.is_worth_waiting_for_worker() or self.is_worth_waiting_for_worker(writes)
        self.truth.story.append(f"the worker pauses, and the run {'waits' if waits else 'goes elsewhere'}")
        assert not waits or writes or self.state.ledger.binding(), "It waited with no write behind it."
        self.truth.now += timedelta(seconds=30 if waits else 4)
        if not waits:
            self.truth.replaced += 1
            raise WorkerLost

    def maybe_interrupt(self):
        interruption = pick(self.rng, none=self.truth.luck * 12, stop=2, terminate=1)
        if interruption == "terminate":
            self.truth.terminated = True
            self.truth.story.append("terminated")
            raise Terminated
        if interruption == "stop":
            self.truth.story.append("stopped")
            self.truth.stopped = True
            self.state.stop("ops", self.now())

    async def perform(self, step, values, permission=None, **options):
        state, aside = self.state, bool(options.get("aside"))
        assert self.browser, "A step was performed with no browser."
        self.truth.now += timedelta(seconds=0.1)
        if self.page.must_close and not aside:
            self.page.must_close, self.previous, self.tabs[False] = False, None, Tab()
        state.attempts += 1
        rulings = permission and Rulings(
            Authority.of(permission, self.previous, state.ledger, ending=bool(state.ending))
        )
        attempt = Attempt(self, self.tabs[aside], rulings, values, proof=options.get("mode") == "proof")
        try:
            markers = len(self.truth.markers)
            attempt.answers, attempt.tab.unread = [*attempt.tab.unread], ()
            report = attempt.make(step)
            if options.get("holds_next_page"):
                report = self.hold_next_page(report)
            if self.truth.pauses and chance(self.rng, self.truth.pauses):
                self.miss_the_worker(sum(map(bool, self.truth.markers[markers:])))
        except WorkerLost:
            report = StepReport(
                failure=Error(code=Code.BROWSER_LOST, message="The worker is gone."), acted=True
            )
        self.truth.story.append(f"{step.id} {step.verb}: {report.failure and report.failure.message}")
        state.record_report(report, step.id)
        if report.failure and report.failure.code == Code.BROWSER_LOST:
            if permission:
                attempt.fence()
            self.lose_browser()
        elif report.acted:
            self.previous = permission
        return report


@dataclass
class Tab:
    form: str | None = None
    rows: bool = False
    banner: str | None = None
    broken: bool = False
    filled: bool = False
    unread: tuple = ()

    def show(self, **page):
        vars(self).update(vars(Tab(**page)))


class Attempt:
    """What a worker does for one step."""

    def __init__(self, world, tab, rulings, values, *, proof):
        self.world, self.tab, self.rulings, self.values, self.proof = world, tab, rulings, values, proof
        self.truth, self.rng, self.name = world.truth, world.rng, str(next(world.truth.ids))
        self.answers, self.acted, self.checking, self.halted = [], False, False, False

    def make(self, step):
        value = failure = None
        try:
            self.maybe_fail()
            value = self.act(step)
            self.checking = True
            self.maybe_fail()
            self.check(step)
        except StepFailed as failed:
            failure = failed.error
        return StepReport(
            failure=failure,
            acted=self.acted,
            checking=self.checking,
            halted=self.halted,
            value=value,
            entries=self.rulings.report() if self.rulings else (),
            held=self.rulings and self.rulings.held,
            answers=tuple(self.answers),
        )

    def maybe_fail(self):
        was_stopped = self.truth.stopped
        self.world.maybe_interrupt()
        if self.truth.stopped and not was_stopped and self.rulings:
            self.fence()
        if pick(self.rng, lives=self.truth.luck * 3, dies=1) == "dies":
            raise WorkerLost
        if self.truth.bad_day and not self.truth.is_down() and chance(self.rng, 2):
            self.truth.go_down(self.rng.choice(OUTAGE_SECONDS))

    def unavailable(self):
        """The failure of a page that the site did not serve."""
        self.tab.show(broken=True)
        if chance(self.rng, 30):
            return StepFailed(Code.SITE_UNREACHABLE, outage="connection refused")
        status = self.rng.choice((429, 502, 503, 504))
        return StepFailed(
            Code.SITE_ERROR, status=status, outage=f"HTTP {status}", retry_after=self.rng.choice((0, 20))
        )

    def fence(self):
        markers, first = self.truth.markers, self.world.state.ledger.next_marker
        found = {number: each for number, each in enumerate(markers) if number >= first and each}
        markers.append(None)
        self.world.state.record_fence(Fence(markers=found, next_marker=len(markers)), self.name)

    def act(self, step):
        tab = self.tab
        match step:
            case s.Open():
                url = render(step.url, self.values).removeprefix(URL)
                if self.truth.is_down():
                    self.acted = True
                    raise self.unavailable()
                broken = pick(self.rng, fine=self.truth.luck, error_page=2) == "error_page"
                form = url.removeprefix("/form/") if url.startswith("/form/") else None
                tab.show(form=form, rows=url == "/list", broken=broken)
                self.acted = True
            case s.Sees():
                return self.shows(step.text, absence=True)
            case s.Fill() | s.Click():
                name = render(step.target[0].name, self.values)
                if tab.broken or tab.form != name:
                    raise StepFailed(Code.TARGET_NOT_FOUND, look="cannot_tell" if tab.broken else "fails")
                self.acted = True
                if isinstance(step, s.Click):
                    assert tab.filled, f"{name} was sent from a form that had not been filled."
                    self.submit(name)
                else:
                    tab.filled = True
        return None

    def shows(self, template, *, absence):
        kind, name = render(template, self.values).split()
        if self.tab.broken:
            raise StepFailed(Code.CHECK_FAILED, look="cannot_tell")
        if kind == "row":
            assert self.tab.rows, "A row was looked for on a page that is not the list."
            return self.truth.shows(name)
        if kind == "hold" and self.tab.form != name and absence:
            raise StepFailed(Code.CHECK_FAILED, look="cannot_tell")
        return name in self.truth.holds if kind == "hold" else self.tab.banner == name

    def check(self, step):
        for check in step.checks:
            absent = check.kind == "expect_no"
            if self.shows(check.text, absence=absent) == absent:
                raise StepFailed(Code.CHECK_FAILED, look="fails")
            self.truth.checked.update(self.truth.sent if self.proof else self.truth.last_action)

    def submit(self, name):
        form, tab, self.truth.last_action = self.truth.form_of(name), self.tab, []
        following = next((each for each in self.truth.forms.values() if each.follows is form), None)
        next_form = following and following.name + name[2:]
        location = f"{URL}/form/{next_form}" if form.redirects else None
        for part in (name, f"{name}+")[: 1 + form.double]:
            if self.send(part, form, location) in ("objected", "ignored"):
                return
        tab.show(form=next_form, banner=name)

    def send(self, name, form, location):
        truth, rulings = self.truth, self.rulings
        path = f"/{form.name}{'-more' * name.endswith('+')}/{name.rstrip('+')}"
        write = Write(
            id=str(next(truth.ids)),
            kind=form.kind,
            method="POST",
            url=URL + path,
            fields={"id": [name]},
            digest=name,
            carries_input=True,
        )
        rulings.ledger.record_answers(self.answers)
        ruling = rulings.rule(write, late=False)
        self.maybe_fail()
        if not isinstance(ruling, Refusal) and ruling.marker < len(truth.markers):
            ruling = rulings.withdraw(ruling, "its marker is taken")
        if isinstance(ruling, Refusal):
            self.halted = ruling.halts
            raise StepFailed(Code.WRITE_BLOCKED)
        assert ruling.marker == len(truth.markers), "Markers have a gap."
        truth.markers.append(Marker.of(ruling, self.name, tuple(self.answers)))
        assert not truth.stopped, f"{name} was released after the stop."
        assert name.rstrip("+") not in truth.holds, f"{name} was sent although its guard fails."
        assert form.guard != "paid" or name.rstrip("+") not in truth.old_rows, f"{name} was paid already."
        assert form.approval not in ("rule", "step") or name.rstrip("+") in truth.approved, "No one approved."
        fate = pick(self.rng, **FATES | {"lands": truth.luck})
        fate = truth.fates[name] = "answer_lost" if truth.is_down() else fate
        truth.story.append(f"{name} {fate}")
        truth.sent.append(name)
        truth.last_action.append(name)
        truth.checked.discard(name)
        if fate.startswith("lands"):
            delay = self.rng.choice((3, 60)) if fate == "lands_late" else 0
            truth.commits.append((name, truth.now + timedelta(seconds=delay)))
        if fate.endswith("worker_lost"):
            raise WorkerLost
        if fate in ("lands_late", "lands_answer_lost", "answer_lost"):
            self.answers.append(Answer(write_id=write.id, state="unknown", http_status=504))
            raise StepFailed(Code.WRITE_IN_DOUBT)
        if fate == "rejected":
            self.answers.append(Answer(write_id=write.id, state="rejected", http_status=400))
            raise StepFailed(Code.WRITE_REJECTED)
        note = "The site says no." if "objected" in fate else None
        led_to = location if fate not in ("objected", "ignored") else None
        self.answers.append(Answer(write_id=write.id, state="answered", note=note, location=led_to))
        return fate
