"""The conversation so far, kept small.

A provider caches a prompt's unchanged beginning. So a map goes as soon as the next one comes, which
changes only the end; and all else goes rarely, and then by half.
"""

from collections.abc import Sequence

from pydantic import JsonValue

from deskhand.agent.calls import Item, ToolResult
from deskhand.core.base_model import Model

LARGEST = 60_000
"""In characters of JSON. It is in Temporal's history twice for each turn."""
_MOST_TURNS = 24
_MOST_REMEMBERED = 80
_LONGEST_MEMORY = 200
_DROPPED = "(What this read has been dropped.)"


class Exchange(Model):
    response: JsonValue = None
    """The model's answer, as Pydantic AI stores it. The first exchange has none."""
    said: str = ""
    """The text in that answer."""
    items: tuple[Item, ...] | None = None
    """The answer in `vision` mode. It has no `response` where the caller made or changed it."""
    told: tuple[ToolResult, ...] = ()


class Transcript(Model):
    earlier: tuple[str, ...] = ()
    """A line for each action and note of the turns that were dropped."""
    exchanges: tuple[Exchange, ...] = (Exchange(),)

    def answered(self, response: JsonValue, said: str, items: tuple[Item, ...] | None = None) -> "Transcript":
        return self._with([*self.exchanges, Exchange(response=response, said=said, items=items)])

    def hearing(self, told: Sequence[ToolResult], images: int | None = 1) -> "Transcript":
        """With the outcomes of the last answer, and without what they make needless."""
        last = self.exchanges[-1].model_copy(update={"told": tuple(told)})
        pruned = self._with(_without_old_pages([*self.exchanges[:-1], last], images))
        if len(pruned.exchanges) > _MOST_TURNS:
            pruned = pruned._halved()
        while len(pruned.exchanges) > 2 and len(pruned.model_dump_json(exclude_defaults=True)) > LARGEST:
            pruned = pruned._halved()
        return pruned

    def _with(self, exchanges: Sequence[Exchange]) -> "Transcript":
        return Transcript(earlier=self.earlier, exchanges=tuple(exchanges))

    def _halved(self) -> "Transcript":
        cut = len(self.exchanges) // 2 + 1
        old, kept = self.exchanges[:cut], self.exchanges[cut:]
        lines = [line for each in old for line in _memories(each)]
        # The map that is still in use may have come in one of those turns.
        pages = tuple(
            ToolResult(page=told.page, whole=told.whole) for e in old for told in e.told if told.page
        )
        earlier = (*self.earlier, *lines)[-_MOST_REMEMBERED:]
        return Transcript(earlier=earlier, exchanges=(Exchange(told=pages), *kept))


def _memories(exchange: Exchange) -> list[str]:
    texts = [f"{told.text} {_DROPPED}" if told.content else told.text for told in exchange.told]
    notes = [f"You noted: {exchange.said}"[: 5 * _LONGEST_MEMORY]] if exchange.said else []
    return [*notes, *(text[:_LONGEST_MEMORY] for text in texts if text)]


def _without_old_pages(exchanges: Sequence[Exchange], images: int | None) -> list[Exchange]:
    """Keeps the newest whole map with the changes since, and the last image of the newest turns since."""
    kept: list[Exchange] = []
    has_map, shown = False, 0
    for exchange in reversed(exchanges):
        told: list[ToolResult] = []
        has_image = images is not None and shown >= images
        for each in reversed(exchange.told):
            stale: dict[str, object] = {"page": "", "whole": False} if has_map else {}
            if has_image or (has_map and kept):
                stale["image"] = None
            told.insert(0, each.model_copy(update=stale))
            shown += bool(told[0].image)
            has_map, has_image = has_map or each.whole, has_image or bool(each.image)
        kept.insert(0, exchange.model_copy(update={"told": tuple(told)}))
    return kept
