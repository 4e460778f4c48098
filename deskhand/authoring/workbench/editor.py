"""`Editor`: a workbench session whose author is at another machine, edits the YAML and sees a picture."""

import asyncio
import os
from contextlib import suppress
from typing import Any, Self

from deskhand.authoring.workbench import commands as c
from deskhand.authoring.workbench import releasing, texts
from deskhand.authoring.workbench.browser import words_of
from deskhand.authoring.workbench.draft import Draft
from deskhand.authoring.workbench.page_report import step_at
from deskhand.authoring.workbench.replies import CheckedText, ControlReport, Reply, RequestReport
from deskhand.authoring.workbench.saving import Saver
from deskhand.authoring.workbench.session import Author, Workbench
from deskhand.browser.authoring.pointing import scroll_at
from deskhand.browser.live.screen import LiveScreen
from deskhand.browser.session import Session
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.job_plans import Scope
from deskhand.core.screens import Picture, Wheel
from deskhand.core.settings import Settings
from deskhand.playbooks import steps as s
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.limits import Guardrails
from deskhand.playbooks.loading.yaml_nodes import read_text
from deskhand.playbooks.site import Site
from deskhand.playbooks.values import names

_ABOUT_THE_HOLD = (c.Send, c.Keep, c.Drop, c.Reads, c.Noise, c.ListRequests)


class Editor(Workbench):
    """An edited text waits beside the draft, and replaces it when the next command comes."""

    def __init__(self, settings: Settings, site: Site, draft: Draft, guardrails: Guardrails) -> None:
        super().__init__(settings, site, draft, Author(files=None, guardrails=guardrails))
        self._player.require_allowed = _require_nothing_of_the_server
        self._edited: str | None = None
        self._checked: tuple[object, CheckedText] | None = None
        self._on_disk = read_text(draft.path) if draft.path else None
        self._screen: tuple[Session, LiveScreen] | None = None

    @classmethod
    def of(cls, settings: Settings, site: str, playbook: str | None, guardrails: Guardrails) -> Self:
        """A playbook that does not load opens too, so that it can be corrected."""
        library, name = Library(settings.playbooks, os.environ), f"{site}/{playbook or ''}"
        if playbook and name not in library.playbooks():
            raise DeskhandError(Code.NOT_FOUND, f'There is no playbook "{name}".')
        path = library.path(name) if playbook else None
        editor = cls(settings, library.site(site), Draft(name, path), guardrails)
        if path:
            editor._edited = editor._on_disk
            with suppress(DeskhandError):
                draft = Draft.open(name, path)
                draft.load(editor._player.find)
                editor._player.draft, editor._edited = draft, None
        return editor

    @property
    def name(self) -> str:
        """The playbook's name within its site. A new one has none."""
        return self._player.draft.name.partition("/")[2]

    @property
    def has_browser(self) -> bool:
        return bool(self._browser and not self._browser.is_lost)

    @property
    def held(self) -> RequestReport | None:
        return self._book.report(self._book.held) if self._book.held else None

    @property
    def requests(self) -> list[RequestReport]:
        return [self._book.report(each) for each in self._book.all if each is not self._book.held]

    @property
    def params(self) -> dict[str, str]:
        return {name: str(self._player.given.get(name, "")) for name in self._player.draft.params}

    def text(self) -> CheckedText:
        player = self._player
        text = player.draft.text() if self._edited is None else self._edited
        if not self._checked or self._checked[0] != (text, player.position):
            self._checked = (text, player.position), texts.checked(player, text)
        return self._checked[1]

    def edit(self, text: str) -> None:
        if self._busy.locked() or self._work:
            raise DeskhandError(Code.CONFLICT, "A step is under way, so the YAML cannot change now.")
        self._edited = None if text == self._player.draft.text() else text

    async def open_home(self) -> Reply:
        """Signs in, and shows the home page. Raises if the session cannot begin."""
        async with self._busy:
            await self._opened()
            return await self._answer(self._begin(self._player.open_home()))

    async def complete(self, command: c.Save) -> Reply:
        """The reply's `text` is what `save` would write. No file is written."""

        async def compiled() -> dict[str, Any]:
            if self._edited is not None:
                await self._adopt(rebuild=True)
            self._require_nothing_held()
            saver = Saver(self._settings, self._player, self._player.notes, writes_file=False)
            return {"text": (await saver.save(command)).text()}

        async with self._busy:
            return await self._answer(compiled())

    def require_releasable(self, numbers: tuple[int, ...], scope: Scope) -> None:
        """Raises unless the operator's rules let these requests out, or else the held one."""
        for request in self._book.numbered(numbers) or [self._book.require_held()]:
            releasing.require_operators_consent(self._player, request, scope)
        self._shown = self._book.held  # The caller has named it by its number.

    async def free_browser(self) -> None:
        """Closes the browser, and keeps the text. A held write is never sent."""
        async with self._busy:
            await self.close()

    async def picture(self, after: str) -> Picture:
        session = self._session()
        if not self._screen or self._screen[0] is not session:
            self._screen = session, LiveScreen(session)
        return await self._screen[1].picture(after)

    async def pick(self, x: float, y: float) -> ControlReport:
        async with self._resting():
            return await step_at(self._session(), (x, y), words_of(self._player.given))

    async def scroll(self, wheel: Wheel) -> None:
        async with self._resting():
            await scroll_at(self._session(), wheel)

    def _require_nothing_held(self) -> None:
        if held := self._book.held:
            raise DeskhandError(Code.CONFLICT, f"Request {held.number} is held. First say what it is.")

    def _resting(self) -> asyncio.Lock:
        if self._work or self._book.held:
            raise DeskhandError(Code.CONFLICT, "A step is under way, or its request is held.")
        return self._busy

    def _session(self) -> Session:
        if not (self._browser and self.has_browser):
            raise DeskhandError(Code.NOT_FOUND, "The session has no browser now. Do a step to open one.")
        return self._browser.session

    async def _close_browser(self) -> None:
        if self._screen:
            self._screen[1].close()
            self._screen = None
        await super()._close_browser()

    async def _carry_out(self, command: c.Command) -> dict[str, Any]:
        if isinstance(command, c.Screenshot):
            raise DeskhandError(Code.INVALID_INPUT, "The picture is live. No file is made of it.")
        if self._edited is not None and not isinstance(command, (*_ABOUT_THE_HOLD, c.Reload)):
            rebuilt = await self._adopt(rebuild=not (isinstance(command, c.Back) and command.to == 0))
            if self._book.held or rebuilt.get("error"):
                return rebuilt
        path = self._player.draft.path
        is_own = isinstance(command, c.Save) and command.name in ("", self.name)
        if is_own and path and (read_text(path) if path.exists() else None) != self._on_disk:
            raise DeskhandError(
                Code.CONFLICT,
                f"{path.name} has changed since you opened it. Save under another name, or download your "
                "text and give the command reload.",
            )
        fields = await super()._carry_out(command)
        if isinstance(command, c.Save | c.Reload) and (path := self._player.draft.path):
            self._on_disk, self._edited = read_text(path), None
        return fields

    async def _adopt(self, *, rebuild: bool) -> dict[str, Any]:
        """Makes the edited text the draft. If a step that was done has changed, goes back to before it."""
        self._require_nothing_held()
        player, position = self._player, self._player.position
        texts.adopt(player, self._edited or "")
        self._edited = None
        if not rebuild or player.position == position:
            return {}
        player.notes.append(f"Step {player.position + 1} has changed, so the session went back to before it.")
        return await self._begin(player.go_back(player.position))


def _require_nothing_of_the_server(step: s.Action) -> None:
    """An author who could enter a secret or upload a file could also get at it."""
    if isinstance(step, s.Upload) or any(name.partition(".")[0] == "secret" for name in names(step)):
        raise DeskhandError(
            Code.ACTION_REFUSED,
            "A session in the console uses none of the server's secrets or files in a step. Skip the step, "
            "or try it on the server with: deskhand try",
        )
