"""The agent's conversation with its model, pruned to stay small.

A provider caches the unchanged beginning of a prompt, and may sign the model's thinking for that beginning.
So the transcript only grows from turn to turn, and old content is dropped in rare, large steps.
"""

from collections.abc import Sequence
from typing import Literal

from pydantic import JsonValue

from deskhand.agent.calls import Item, ToolResult
from deskhand.core.base_model import Model

LARGEST = 60_000
"""The size limit of a transcript, in characters of JSON. Temporal's history holds it twice for each turn."""
_MOST_TURNS = 24
_SHORT_JOB_TURNS = 6
_MOST_OLD_IMAGES = 8
_MOST_SUMMARY_LINES = 80
_LONGEST_SUMMARY_LINE = 200
_DROPPED = "(What this read has been dropped.)"

Pruning = Literal["at_once", "early", "rarely"]
"""When old maps and screenshots are dropped.

`early` drops old maps at once in the first turns, which keeps a short job small, and rarely after that.
"""


class Exchange(Model):
    """One answer of the model, and the results that it led to."""

    response: JsonValue = None
    """The model's answer, as Pydantic AI stores it. The first exchange has none."""
    said: str = ""
    """The text in that answer."""
    items: tuple[Item, ...] | None = None
    """The answer in `vision` mode. If the caller made or changed the answer, `response` is None."""
    told: tuple[ToolResult, ...] = ()
    """The results of the answer's calls."""


class Transcript(Model):
    earlier: tuple[str, ...] = ()
    """A line for each action and note of the turns that were dropped."""
    exchanges: tuple[Exchange, ...] = (Exchange(),)

    def answered(self, response: JsonValue, text: str, items: tuple[Item, ...] | None = None) -> "Transcript":
        """Returns the transcript with a new answer of the model."""
        return self._with([*self.exchanges, Exchange(response=response, said=text, items=items)])

    def with_results(
        self, results: Sequence[ToolResult], images: int | None = 1, pruning: Pruning = "early"
    ) -> "Transcript":
        """Returns the transcript with the results of the last answer, pruned if that is due.

        Pruning leaves the last `images` screenshots, or with None the last of each turn.
        """
        last = self.exchanges[-1].model_copy(update={"told": tuple(_last_view(results))})
        grown = self._with([*self.exchanges[:-1], last])
        shown = sum(bool(each.image) for exchange in grown.exchanges for each in exchange.told)
        is_short = len(grown.exchanges) <= _SHORT_JOB_TURNS and not (shown or grown.earlier)
        is_full = grown._size > LARGEST or len(grown.exchanges) > _MOST_TURNS
        has_old_images = images is not None and shown > images + _MOST_OLD_IMAGES
        if not (is_full or has_old_images or pruning == "at_once" or (pruning == "early" and is_short)):
            return grown
        pruned = self._with(_without_old_pages(grown.exchanges, images))
        # A step that freed little room would soon be followed by another.
        if len(pruned.exchanges) > _MOST_TURNS or (is_full and pruned._is_over(LARGEST * 3 // 4)):
            pruned = pruned._halved()
        while pruned._is_over(LARGEST):
            pruned = pruned._halved()
        return pruned

    @property
    def _size(self) -> int:
        return len(self.model_dump_json(exclude_defaults=True))

    def _is_over(self, size: int) -> bool:
        return len(self.exchanges) > 2 and self._size > size

    def _with(self, exchanges: Sequence[Exchange]) -> "Transcript":
        return Transcript(earlier=self.earlier, exchanges=tuple(exchanges))

    def _halved(self) -> "Transcript":
        """Replaces the older half of the turns with one-line summaries."""
        cut = len(self.exchanges) // 2 + 1
        old, kept = self.exchanges[:cut], self.exchanges[cut:]
        lines = [line for each in old for line in _summary_lines(each)]
        # The current page map may have come in one of the dropped turns, so it is kept.
        pages = tuple(
            ToolResult(page=each.page, whole=each.whole) for e in old for each in e.told if each.page
        )
        earlier = (*self.earlier, *lines)[-_MOST_SUMMARY_LINES:]
        return Transcript(earlier=earlier, exchanges=(Exchange(told=pages), *kept))


def _summary_lines(exchange: Exchange) -> list[str]:
    texts = [f"{each.text} {_DROPPED}" if each.content else each.text for each in exchange.told]
    notes = [f"You noted: {exchange.said}"[: 5 * _LONGEST_SUMMARY_LINE]] if exchange.said else []
    return [*notes, *(text[:_LONGEST_SUMMARY_LINE] for text in texts if text)]


def _last_view(results: Sequence[ToolResult]) -> Sequence[ToolResult]:
    """Drops the maps and screenshots that a later action of the same turn has replaced."""
    return _without_old_pages([Exchange(told=tuple(results))], None)[0].told


def _without_old_pages(exchanges: Sequence[Exchange], images: int | None) -> list[Exchange]:
    """Keeps only the newest whole page map, the changes since, and the last `images` screenshots."""
    kept: list[Exchange] = []
    has_map, shown = False, 0
    for exchange in reversed(exchanges):
        results: list[ToolResult] = []
        has_image = images is not None and shown >= images
        for each in reversed(exchange.told):
            stale: dict[str, object] = {"page": "", "whole": False} if has_map else {}
            if has_image or (has_map and kept):
                stale |= {"image": None, "marks": ()}
            results.insert(0, each.model_copy(update=stale))
            shown += bool(results[0].image)
            has_map, has_image = has_map or each.whole, has_image or bool(each.image)
        kept.insert(0, exchange.model_copy(update={"told": tuple(results)}))
    return kept
