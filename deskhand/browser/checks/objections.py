"""Watches the page after a write for an error message from the site, which may appear steps later."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from deskhand.browser.checks.expect import says
from deskhand.browser.page.driver import Driver
from deskhand.guardrails.writes.objections import Message, quoting, weigh
from deskhand.guardrails.writes.types import Answer
from deskhand.playbooks.steps import Check


@dataclass
class _AnsweredWrites:
    """The answered writes of the most recent action that sent any."""

    input_at: float
    answers: list[Answer] = field(default_factory=list)
    document: int | None = None
    """The number of the document that was last searched for an objection."""
    unclear: list[Message] = field(default_factory=list)
    """Messages that may be objections. A later check that holds can show that they are not."""
    objected: bool = False
    """Whether an objection has been found and reported."""


class ObjectionWatch:
    """Looks for objections to the latest writes, and reports each as a note on the write's answer."""

    def __init__(self, driver: Driver, report: Callable[[Answer], None], scrub: Callable[[str], str]) -> None:
        self._driver, self._report, self._scrub = driver, report, scrub
        self._writes: _AnsweredWrites | None = None
        self._objections: set[str] = set()
        """The texts of the last objection. If one appears again, it is a new objection and not old text."""

    def follow(self, answer: Answer) -> None:
        """Adds an answered write to those that are watched."""
        input_at = self._driver.history.input_at
        if self._writes is None or self._writes.input_at != input_at or self._writes.objected:
            self._writes = _AnsweredWrites(input_at)
        self._writes.answers.append(answer)

    def stop(self) -> None:
        self._writes = None

    async def has_objected(self) -> bool:
        """Whether the site has objected to the last action, so that its checks need not wait."""
        await self.look()
        writes, driver = self._writes, self._driver
        if writes is None or writes.input_at != driver.history.input_at:
            return False
        if writes.objected or not any(answer.note for answer in writes.answers):
            return writes.objected
        return await driver.is_loaded()

    async def look(self) -> None:
        """Reports an objection that the page shows now."""
        writes, driver = self._writes, self._driver
        if writes is None or writes.objected:
            return
        # After a further input, a field's error or a new page belongs to that input, not to the write.
        direct, document = writes.input_at == driver.history.input_at, driver.tab.documents
        if not direct and writes.document not in (None, document):
            self.stop()
            return
        writes.document = document
        rejected, messages = await driver.new_messages(of_fields=direct)
        standing = set(driver.history.earlier_messages) - self._objections
        messages = [each for each in messages if each.text not in standing and (direct or not each.of_field)]
        objections, unclear = weigh(messages, [value for value in driver.history.entries.values() if value])
        if direct:
            writes.unclear += [each for each in unclear if each not in writes.unclear]
        self._object([rejected] if rejected else [each.text for each in objections])

    async def look_before_input(self) -> None:
        """Looks one last time before an input, after which everything on the page counts as old."""
        writes = self._writes
        if writes and not (self._driver.is_untouched and writes.document == self._driver.tab.documents):
            await self.look()
        self.conclude()

    def conclude(self, held: Sequence[Check] = ()) -> None:
        """Reports the unclear messages as objections, except those explained by the checks in `held`."""
        if writes := self._writes:
            expected = [check.text for check in held if check.kind == "expect"]
            unclear, writes.unclear = writes.unclear, []
            left = [
                each.text
                for each in unclear
                if not (expected and each.on_next_page) and not any(says(each.text, one) for one in expected)
            ]
            self._driver.history.earlier_messages += [each.text for each in unclear]
            self._object(left)

    def _object(self, texts: Sequence[str]) -> None:
        writes = self._writes
        if not texts or writes is None or writes.objected:
            return
        writes.objected = True
        self._objections = set(texts)
        note = quoting(" ".join(dict.fromkeys(texts)), self._scrub)
        for answer in writes.answers:
            self._report(answer.model_copy(update={"note": note}))
