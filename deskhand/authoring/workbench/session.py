"""`Workbench`: one author's session. It takes typed commands and gives typed replies, for every way in."""

import asyncio
import os
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, assert_never

from pydantic import JsonValue

from deskhand.authoring.workbench import commands as c
from deskhand.authoring.workbench import editing, releasing
from deskhand.authoring.workbench.browser import AskPerson, AuthorBrowser, words_of
from deskhand.authoring.workbench.draft import Draft, DraftStep, without_place
from deskhand.authoring.workbench.lines import parse_step
from deskhand.authoring.workbench.page_report import contents_of, page_report
from deskhand.authoring.workbench.player import Player, changed_the_page
from deskhand.authoring.workbench.replies import Reply
from deskhand.authoring.workbench.requests import Request, RequestBook
from deskhand.authoring.workbench.saving import Saver
from deskhand.browser.agent.page_map import PageMapper
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.settings import Settings
from deskhand.guardrails.origins import site_origins
from deskhand.guardrails.writes.patterns import fits
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.limits import Guardrails
from deskhand.playbooks.site import Site
from deskhand.runs.proof.done_when import Finding

IDLE_SECONDS = 30 * 60
_LEAVE_THE_HOLD = (
    c.Show,
    c.PageText,
    c.Screenshot,
    c.ListRequests,
    c.ListSteps,
    c.Hold,
    c.SetParam,
    c.SkipIfDone,
)
_DECIDE = (c.Send, c.Keep, c.Drop, c.Reads, c.Noise)


@dataclass(frozen=True)
class Author:
    """Who is at the session, and what they may do."""

    is_person: bool = True
    """Only a person may let a request out, type a secret, or replace a playbook that was there before."""
    ask: AskPerson | None = None
    credentials: Mapping[str, str] = field(default_factory=dict)
    files: Path | None = Path()
    """The folder for uploads. Anyone but a person is confined to it."""
    idle_seconds: float = IDLE_SECONDS
    """After this long with no command, the browser is closed. The draft stays."""
    guardrails: Guardrails = field(default_factory=Guardrails)


class Workbench:
    """Call `start`, then `execute` for each command, and `close` at the end."""

    def __init__(self, settings: Settings, site: Site, draft: Draft, author: Author) -> None:
        self._settings, self._author = settings, author
        self._book = RequestBook(site_origins(site))
        self._player = Player(
            settings, site, draft, self._book, self._opened, author.files, confined=not author.is_person
        )
        self._book.is_listed = lambda write: any(
            fits(rule.request, write, self._book.origins) for rule in self._player.listed_writes()
        )
        self._browser: AuthorBrowser | None = None
        self._work: asyncio.Task[Finding | None] | None = None
        """The steps under way. They outlast a command while a write is held."""
        self._typing: DraftStep | None = None
        """The new step that this work does, if it does one."""
        self._shown: Request | None = None
        """The held write, if the last reply showed it. No other can be sent."""
        self._on_show: set[object] = set()
        self._added: list[DraftStep] = []
        self._saved: set[Path | None] = set()
        self._saved_text = draft.text()
        self._last_save = ""
        """The directive of the last `save`, which the next one keeps."""
        self._busy = asyncio.Lock()
        self._idle: asyncio.Task[None] | None = None

    @classmethod
    def on(cls, settings: Settings, site: str | None, playbook: str | None, author: Author) -> Self:
        """A session for an existing playbook, or for a new one on the site. One site needs no naming."""
        library = Library(settings.playbooks, os.environ)
        if playbook:
            name = library.playbook(playbook, site).name
            return cls(
                settings, library.site(name.partition("/")[0]), Draft.open(name, library.path(name)), author
            )
        if not site and len(sites := library.sites()) != 1:
            known = (
                f"Name one of the sites: {', '.join(sites)}." if sites else "Make one with: deskhand init URL"
            )
            raise DeskhandError(
                Code.INVALID_INPUT, f"There are {len(sites)} sites in {settings.playbooks}. {known}"
            )
        site = site or library.sites()[0]
        return cls(settings, library.site(site), Draft(f"{site}/"), author)

    @property
    def site(self) -> Site:
        return self._player.site

    @property
    def has_unsaved_steps(self) -> bool:
        return self._player.draft.text() != self._saved_text

    async def start(self, params: Mapping[str, JsonValue] | None = None) -> Reply:
        """Signs in, and shows the home page or the playbook's steps. Raises if the session cannot begin."""
        async with self._busy:
            for name, value in (params or {}).items():
                editing.set_param(self._player, name, value)
            await self._opened()
            if self._player.draft.steps:
                return await self._reply({"text": editing.listing(self._player)})
            return await self._answer(self._begin(self._player.open_home()))

    async def execute(self, command: c.Command) -> Reply:
        """Carries a command out. A refusal or a failed step is in the reply, and is not raised."""
        async with self._busy:
            if self._idle:
                self._idle.cancel()
            return await self._answer(self._carry_out(command))

    async def refuse(self, error: DeskhandError) -> Reply:
        """Answers input that is no command."""
        async with self._busy:
            return await self._reply({"error": error.error})

    async def close(self) -> None:
        """Closes the browser. A held write is never sent."""
        if self._idle:
            self._idle.cancel()
        await self._close_browser()

    async def _answer(self, work: Coroutine[Any, Any, dict[str, Any]]) -> Reply:
        try:
            fields = await work
        except DeskhandError as error:
            fields = {"error": without_place(error).error}
        except asyncio.CancelledError:
            await self._abandon_work()
            self._watch_for_absence()
            raise
        return await self._reply(fields)

    async def _carry_out(self, command: c.Command) -> dict[str, Any]:
        player, book = self._player, self._book
        shown, self._shown = self._shown, None
        if isinstance(command, c.FOR_A_PERSON) and not self._author.is_person:
            raise DeskhandError(Code.ACTION_REFUSED, "Only a person may let a request out.")
        if isinstance(command, c.Back | c.Undo):
            return await self._go_back(command)
        if book.held and not isinstance(command, (*_LEAVE_THE_HOLD, *_DECIDE)):
            if isinstance(command, c.Save):
                raise _invalid(f"Request {book.held.number} is held. First say what it is.")
            if "error" in (dropped := await self._drop_all()) and isinstance(command, c.DoStep | c.Run):
                return dropped
        match command:
            case c.DoStep():
                entry = self._typed(command.yaml)
                return await self._begin(player.add(entry), entry)
            case c.DoneWhen():
                return await self._begin(self._done_when(command.yaml))
            case c.Run():
                return await self._begin(player.run(self._last_to_run(command.to)))
            case c.Skip():
                player.position = self._last_to_run(player.position + 1)
                return {"text": editing.listing(self._player)}
            case c.Delete():
                editing.delete(player, [editing.step_named(player, name) for name in command.steps])
                return {"text": editing.listing(self._player)}
            case c.Send():
                releasing.require_sendable(player, book.require_held(), shown, again=command.again)
                book.decide("sent")
                return await self._follow()
            case c.Keep():
                book.decide("kept")
                if self._browser:  # The step's checks would wait in vain.
                    self._browser.session.interrupt(DeskhandError(Code.WRITE_BLOCKED, "The write was kept."))
                return await self._follow()
            case c.Drop():
                book.decide("blocked")
                return await self._follow()
            case c.Reads() | c.Noise():
                return await self._add_rules(command, shown)
            case c.Hold():
                for request in book.numbered(command.numbers):
                    request.wanted = True
                player.notes.append("They will be held when they come again. To do the step again: back, run")
                return {}
            case c.ListRequests():
                return {"requests": [book.report(each) for each in book.all if each is not book.held]}
            case c.SetParam():
                editing.set_param(player, command.name, command.value, command.type)
                return {"text": editing.listing(self._player)}
            case c.SkipIfDone():
                editing.set_skip_if_done(player, command.on)
                return {"text": editing.listing(self._player)}
            case c.ListSteps():
                return {"text": editing.listing(self._player)}
            case c.Show() | c.PageText() | c.Screenshot():
                return await self._look(command)
            case c.Reload():
                return await self._reload()
            case c.Save():
                return await self._save(command)
            case _:
                assert_never(command)

    # Doing steps.

    async def _begin(
        self, work: Coroutine[Any, Any, Finding | None], typed: DraftStep | None = None
    ) -> dict[str, Any]:
        self._work, self._typing = asyncio.create_task(work), typed
        return await self._follow()

    async def _follow(self) -> dict[str, Any]:
        """Waits until the steps under way have ended, or a write is held."""
        work = self._work or asyncio.create_task(self._wait_for_gate())
        holding = asyncio.create_task(self._book.holding.wait())
        try:
            await asyncio.wait([work, holding], return_when=asyncio.FIRST_COMPLETED)
        finally:
            holding.cancel()
        if not work.done():
            self._work = work
            return {}
        self._work, fields = None, dict[str, Any]()
        try:
            fields["done_when"] = finding.verdict if (finding := work.result()) else None
        except DeskhandError as error:
            fields["error"] = without_place(error).error
        if self._browser and not self._book.held and (self._player.outcomes or "error" not in fields):
            try:
                words = words_of(self._player.given)
                fields["page"] = page = await page_report(self._browser.session, words, self._on_show)
                self._on_show = contents_of(page)
            except DeskhandError as error:
                self._player.notes.append(f"The page could not be listed: {self._browser.scrubbed(error)}")
        return fields

    async def _wait_for_gate(self) -> Finding | None:
        """Stands in for a step, when a write was held that came after its step had ended."""
        await (await self._opened()).session.gate.settled()
        return None

    async def _drop_all(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        while held := self._book.held:
            self._player.notes.append(f"Request {held.number} was dropped, since a new command came.")
            self._book.decide("blocked")
            self._book.may_hold = False
            fields = await self._follow()
        self._book.may_hold = True
        return fields

    async def _go_back(self, command: c.Back | c.Undo) -> dict[str, Any]:
        """A step whose write is held is the one to take back. Its write is dropped, which is no failure."""
        player, draft = self._player, self._player.draft
        position, is_under_way = player.position, bool(self._book.held and self._work)
        to = command.to if isinstance(command, c.Back) else None
        if to and to > len(draft.steps):
            raise _invalid(f"The playbook has {len(draft.steps)} step(s), and {position} have been done.")
        if to and to > position:
            raise _invalid(f"Only {position} step(s) have been done. To go on: run {to}")
        notes, typed = len(player.notes), self._typing if is_under_way else None
        await self._drop_all()
        player.outcomes.clear()
        player.notes[notes:] = [note for note in player.notes[notes:] if note != changed_the_page(position)]
        if typed and not player.has_written(typed):
            editing.delete(player, [typed])
            player.notes.append(f"Not added: {typed.one_line}")
        elif isinstance(command, c.Undo):
            return await self._undo()
        if to is None:
            to = position if is_under_way else max(position - 1, 0)
        return await self._begin(player.go_back(to))

    async def _abandon_work(self) -> None:
        work, self._work = self._work, None
        self._book.may_hold = False
        if self._book.held:
            self._book.decide("blocked")
        if work:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)

    def _typed(self, yaml: str) -> DraftStep:
        entry = DraftStep(parse_step(yaml))
        if "${secret." in entry.one_line and not self._author.is_person:
            raise DeskhandError(Code.ACTION_REFUSED, "Only a person may use a secret in a step.")
        self._added.append(entry)
        return entry

    async def _done_when(self, yaml: str) -> Finding | None:
        player = self._player
        if yaml.strip():
            return await player.add_to_done_when(self._typed(yaml))
        steps = player.playbook().done_when
        if not any(getattr(step, "checks", ()) or step.verb in ("when", "for_each") for step in steps):
            raise _invalid("done_when has no check yet. Add one with: done_when expect: TEXT")
        return (await player.prove(steps, entries=player.draft.done_when))[0]

    def _last_to_run(self, to: int | None) -> int:
        position, length = self._player.position, len(self._player.draft.steps)
        if (to or 0) > length:
            raise _invalid(f"The playbook has {length} step(s).")
        if (to or length) <= position:
            raise _invalid(f"{position} step(s) have been done already. To start again: back 0")
        return to or length

    # Changing the draft.

    async def _undo(self) -> dict[str, Any]:
        player, draft = self._player, self._player.draft
        if not (added := [each for each in self._added if each in (*draft.steps, *draft.done_when)]):
            raise _invalid("No step has been added. To remove one of the file's steps: delete STEP")
        was_done = added[-1] in draft.steps[: player.position]
        editing.delete(player, added[-1:])
        player.notes.append(f"Removed: {added[-1].one_line}")
        if any(each.may_have_landed for each in self._book.numbered(added[-1].requests)):
            player.notes.append("Its write has gone to the site, and is not undone.")
        return await self._begin(player.go_back(player.position)) if was_done else {}

    async def _save(self, command: c.Save) -> dict[str, Any]:
        player, path = self._player, self._player.draft.path
        if not self._author.is_person:
            is_own = not command.name or player.draft.name.endswith(f"/{command.name}")
            if command.replace or (is_own and path and path not in self._saved):
                raise DeskhandError(
                    Code.ACTION_REFUSED, "Only a person may replace a playbook. Give a new name."
                )
        if not command.directive and self._last_save:
            command = command.model_copy(update={"directive": self._last_save})
        notes: list[str] = []
        saved, self._last_save = await Saver(self._settings, player, notes).save(command), command.directive
        player.notes += notes
        player.draft.name, player.draft.path = saved.name, saved.path
        self._saved.add(saved.path)
        self._saved_text = player.draft.text()
        return {"text": saved.text(), "file": str(saved.path)}

    async def _reload(self) -> dict[str, Any]:
        player, library = self._player, Library(self._settings.playbooks, os.environ)
        site, draft = library.site(player.site.name), player.draft
        if draft.path:
            draft = Draft.open(draft.name, draft.path)
            draft.load(player.find)
            self._saved_text = draft.text()
        await self._close_browser()
        player.site, player.draft, self._book.origins = site, draft, set(site_origins(site))
        return {"text": editing.listing(self._player)}

    # Requests.

    async def _add_rules(self, command: c.Reads | c.Noise, shown: Request | None) -> dict[str, Any]:
        player, book, kind = self._player, self._book, command.command
        if not (command.numbers or book.held):
            message = (
                f"No write is held, so give the numbers of the requests, as in: {kind} 1 2. See: requests"
            )
            raise DeskhandError(Code.INVALID_INPUT, message)
        requests = book.numbered(command.numbers) or [book.require_held()]
        held = book.held if book.held in requests else None
        if held and kind == "reads":
            releasing.require_sendable(player, held, shown)
        releasing.list_in_site(player, requests, kind)
        if self._browser:
            self._browser.session.gate.use_rules(player.site.requests)
        for request in requests:
            book.mark(request, kind)
        if held:
            book.decide(kind)
            return await self._follow()
        if kind == "reads" and not (book.held or player.aside):
            # With its data, the page may show more, and send further requests.
            return await self._begin(player.go_back(player.position))
        return {}

    # The browser.

    async def _look(self, command: c.Show | c.PageText | c.Screenshot) -> dict[str, Any]:
        if (held := self._book.held) and held.write.kind == "page":
            self._player.notes.append("The page cannot be read while its form is held.")
            return {}
        browser = await self._opened()
        if isinstance(command, c.Screenshot):
            path = await browser.screenshot()
            self._player.notes.append(f"The picture is in {path} until the session ends.")
            return {"file": str(path)}
        if isinstance(command, c.PageText):
            mapper = PageMapper(browser.session.driver, browser.session.scrubber.text)
            return {"text": await mapper.prose(None if command.all else "text all")}
        return {"page": await page_report(browser.session, words_of(self._player.given), text=command.text)}

    async def _opened(self) -> AuthorBrowser:
        if self._browser and self._browser.is_lost:
            lost, self._browser = self._browser, None
            await lost.aclose()
            self._player.notes.append(f"The browser was lost. To get the page: back {self._player.position}")
        if not self._browser:
            author = self._author
            self._browser = await AuthorBrowser.open(
                self._settings,
                self._player.site,
                self._book,
                author.credentials,
                author.ask,
                author.guardrails,
            )
        return self._browser

    async def _close_browser(self) -> None:
        browser, self._browser = self._browser, None
        if browser:
            browser.session.gate.shut()
        await self._abandon_work()
        self._player.position, self._player.aside, self._on_show = 0, False, set()
        self._player.missing = None
        if browser:
            await browser.aclose()

    def _watch_for_absence(self) -> None:
        async def close_when_idle() -> None:
            await asyncio.sleep(self._author.idle_seconds)
            async with self._busy:
                self._idle = None
                await self._close_browser()
                self._player.notes.append(
                    "The session was idle, so its browser was closed, and no held write was sent. "
                    "The steps are kept. To do them again: run"
                )

        if self._idle:
            self._idle.cancel()
        self._idle = asyncio.create_task(close_when_idle()) if self._browser else None

    async def _reply(self, fields: dict[str, Any]) -> Reply:
        player, book, browser = self._player, self._book, self._browser
        if browser:
            browser.collect()
            player.notes += [f"Downloaded {path}, until the session ends." for path in browser.new_files]
            browser.new_files.clear()
        if held := book.held:
            held.note = releasing.refusal_in_a_run(player, held)
            # After an error, a `send` that was piped in ahead may have been meant for another write.
            self._shown = held if not fields.get("error") else None
        outcomes, notes = tuple(player.outcomes), tuple(player.notes)
        player.outcomes.clear()
        player.notes.clear()
        self._watch_for_absence()
        origin = next(iter(book.origins)) if len(book.origins) == 1 else "\0"
        writes = {each.write.url for each in book.all if each.write.method == "GET" and each.state != "reads"}
        gets = [url for url in browser.reads.take() if url not in writes] if browser else []
        return Reply.model_validate(
            {"requests": book.take_changed()}
            | fields
            | {
                "steps": outcomes,
                "held": book.report(held) if held else None,
                "gets": [url.removeprefix(origin) for url in gets],
                "notes": notes,
                "position": player.position,
                "length": len(player.draft.steps),
            }
        )


def _invalid(message: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_INPUT, message)
