"""The `upload` verb: gives a file to a file field, a drop zone, or the chooser that a button opens."""

import mimetypes
import uuid
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from playwright.async_api import ElementHandle, FileChooser

from deskhand.browser.actions import entered_values
from deskhand.browser.actions.pointer import click_when_ready, retry_look
from deskhand.browser.page import in_page
from deskhand.browser.page.in_page import DocumentGone
from deskhand.browser.page.targets import Found, find, still_loading
from deskhand.browser.page.view import NotYet, View
from deskhand.core.errors import Code, DeskhandError
from deskhand.guardrails.requests.inputs import FILE_SAMPLE, Input
from deskhand.playbooks.steps import Upload


async def upload(view: View, step: Upload) -> None:
    path, tag = Path(step.file), f"data-file-{uuid.uuid4().hex}"
    if not path.is_file():
        raise DeskhandError(Code.BAD_VALUE, f'There is no file "{step.file}" to upload.')

    await entered_values.read_again(view)
    found = await retry_look(view, lambda: _locate(view, step, tag), step.timeout)
    selector = found.result.get("input")
    field = await (found.frame.query_selector(selector) if selector else _open_chooser(view, step, tag))
    frame = field and await field.owner_frame()
    if not (field and frame):
        raise DocumentGone
    accept = await in_page.call(frame, "watchFileInput", tag, not view.acted, element=field)
    if not is_accepted(path.name, accept):
        raise DeskhandError(Code.BAD_VALUE, f'The {found.text} takes only {accept}, not "{path.name}".')
    released = view.writes.released
    note_file(view, path)
    view.begin_input()
    await field.set_input_files(path)
    with suppress(DocumentGone):
        await in_page.call(frame, "afterInput")
    await view.end_input(step.timeout)

    is_checked = any(check.kind == "expect" for check in step.checks)

    async def read_back() -> None:
        if frame.is_detached():
            return
        state = await in_page.call(frame, "fileTaken", path.name, is_checked)
        if complaint := state.get("complaint"):
            raise DeskhandError(Code.ACTION_FAILED, f'The page refused "{path.name}": {complaint}')
        if not state["taken"] and view.writes.released == released:
            raise NotYet(Code.ACTION_FAILED, f'The {found.text} did not keep "{path.name}".')

    await view.until(read_back, step.timeout)
    await view.writes.settled()


def note_file(view: View, path: Path) -> None:
    """Registers the file with the gate as an input, before the page receives the file."""
    with path.open("rb") as file:
        view.writes.note_input(Input((path.name,), view.tab.same_document(), file=file.read(FILE_SAMPLE)))


def is_accepted(name: str, accept: str) -> bool:
    """Whether the file fits an input's `accept` attribute. An unknown media type is left to the site."""
    kinds = [kind.strip().lower() for kind in accept.split(",") if "." in kind or "/" in kind]
    media_type = mimetypes.guess_type(name)[0]
    return not kinds or any(
        name.lower().endswith(kind)
        if kind.startswith(".")
        else not media_type or fnmatchcase(media_type, kind)
        for kind in kinds
    )


async def _locate(view: View, step: Upload, tag: str) -> Found:
    try:
        return await find(view, step.target, "file", step.within, "fileInputOf", tag)
    except NotYet as missing:
        if missing.code != Code.TARGET_NOT_FOUND:
            raise
        if not all(loaded for _, loaded in await view.call_all("isLoaded")):
            raise still_loading() from None
        # A drop zone may be plain text with no role.
        with suppress(NotYet):
            return await find(view, step.target, "any", step.within, "fileInputOf", tag)
        raise


async def _open_chooser(view: View, step: Upload, tag: str) -> ElementHandle:
    choosers: list[FileChooser] = []
    page, text = view.page, ""

    def note(chooser: FileChooser) -> None:
        choosers.append(chooser)

    async def aim() -> Found:
        nonlocal text
        found = await _locate(view, step, tag)
        text = found.text
        return Found(found.frame, found.ref, found.text, await found.call("aimToClick", not view.acted))

    async def opened() -> ElementHandle:
        if not choosers:
            raise NotYet(
                Code.ACTION_FAILED, f"The {text} opened no file chooser. Name the file field itself."
            )
        return choosers[0].element

    page.on("filechooser", note)
    try:
        await click_when_ready(view, aim, step.timeout, sends=False)
        return await view.until(opened, step.timeout)
    finally:
        page.remove_listener("filechooser", note)
