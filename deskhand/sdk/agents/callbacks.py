"""Callbacks for ComputerAgent: the hooks, and those that come with it."""

import asyncio
import base64
import json
import logging
from pathlib import Path
from typing import Any

from deskhand.agent import vision_items
from deskhand.core.base_model import digest
from deskhand.core.errors import Code, DeskhandError
from deskhand.storage.store import safe_name

Item = dict[str, Any]


class AsyncCallbackHandler:
    """Override what you need. Any object with some of these methods will do, and they need not be async.

    One that raises stops the run, and `run` raises the same.
    """

    async def on_run_start(self, kwargs: Item, old_items: list[Item]) -> None:
        """`kwargs` has `run_id`, `model` and `stream`. `old_items` are the messages given to `run`."""

    async def on_run_continue(self, kwargs: Item, old_items: list[Item], new_items: list[Item]) -> bool:
        """Before each model call. False stops the run."""
        return True

    async def on_run_end(self, kwargs: Item, old_items: list[Item], new_items: list[Item]) -> None:
        """However it ended. `kwargs` now has `result` too, unless the run never began."""

    async def on_llm_start(self, messages: list[Item]) -> list[Item]:
        """Gives what the model is sent, this once."""
        return messages

    async def on_api_start(self, kwargs: Item) -> None:
        """`kwargs` has `model`, and the `messages` that it is sent."""

    async def on_api_end(self, kwargs: Item, result: Item) -> None:
        """`result` has the model's own `output` and `usage`."""

    async def on_llm_end(self, output: list[Item]) -> list[Item]:
        """Gives what counts as the model's answer."""
        return output

    async def on_responses(self, kwargs: Item, responses: Item) -> None:
        """`responses` has the `output` that counts, and its `usage`."""

    async def on_usage(self, usage: Item) -> None:
        """What one model call used."""

    async def on_text(self, item: Item) -> None:
        """A message of the model's."""

    async def on_computer_call_start(self, item: Item) -> Item | bool | None:
        """May give another call to do in its place, or False to refuse it."""
        return None

    async def on_computer_call_end(self, item: Item, result: list[Item]) -> None:
        """`result` holds its output."""

    async def on_function_call_start(self, item: Item) -> Item | bool | None:
        """May give another call to do in its place, or False to refuse it."""
        return None

    async def on_function_call_end(self, item: Item, result: list[Item]) -> None:
        """`result` holds its output."""

    async def on_screenshot(self, screenshot: bytes, name: str) -> None:
        """The PNG that was taken after a call."""


class ImageRetentionCallback(AsyncCallbackHandler):
    """Sends the model only the latest screenshots. The calls that led to the others stay."""

    def __init__(self, only_n_most_recent_images: int | None = None) -> None:
        most = only_n_most_recent_images
        if most is not None and not (isinstance(most, int) and most >= 1):
            raise DeskhandError(Code.INVALID_INPUT, "only_n_most_recent_images must be 1 or more.")
        self.only_n_most_recent_images = most

    async def on_llm_start(self, messages: list[Item]) -> list[Item]:
        images = [part for item in messages for part in vision_items.parts_of(item) if "image_url" in part]
        for old in images[: -(self.only_n_most_recent_images or len(images))]:
            old.clear()
            old.update(vision_items.image_part(None))
        return messages


class BudgetExceededException(Exception):
    def __init__(self, total_cost: float, max_budget: float) -> None:
        super().__init__(total_cost, max_budget)
        self.total_cost, self.max_budget = total_cost, max_budget

    def __str__(self) -> str:
        return f"The model has cost ${self.total_cost:.4f} of the budget of ${self.max_budget:g}."


class BudgetManagerCallback(AsyncCallbackHandler):
    """Allows no further model call once the budget, in US dollars, is reached."""

    def __init__(
        self, max_budget: float, raise_error: bool = True, reset_after_each_run: bool = True
    ) -> None:
        if isinstance(max_budget, bool) or not (isinstance(max_budget, int | float) and max_budget >= 0):
            raise DeskhandError(Code.INVALID_INPUT, "A budget is a number of US dollars, 0 or more.")
        self.max_budget, self.raise_error = max_budget, raise_error
        self.reset_after_each_run = reset_after_each_run
        self.total_cost = 0.0

    async def on_run_start(self, kwargs: Item, old_items: list[Item]) -> None:
        if self.reset_after_each_run:
            self.total_cost = 0

    async def on_usage(self, usage: Item) -> None:
        self.total_cost += usage["response_cost"]

    async def on_run_continue(self, kwargs: Item, old_items: list[Item], new_items: list[Item]) -> bool:
        if self.total_cost >= self.max_budget and self.raise_error:
            raise BudgetExceededException(self.total_cost, self.max_budget)
        return self.total_cost < self.max_budget


class LoggingCallback(AsyncCallbackHandler):
    """At INFO it logs the run, what the model says and each call's outcome. At DEBUG, calls and usage too."""

    def __init__(self, logger: logging.Logger | None = None, level: int = logging.INFO) -> None:
        self.level, self.logger = level, logger or logging.getLogger("deskhand.ComputerAgent")
        if not logger:
            self.logger.setLevel(logging.DEBUG)
            if not self.logger.hasHandlers():
                self.logger.addHandler(logging.StreamHandler())

    async def on_run_start(self, kwargs: Item, old_items: list[Item]) -> None:
        self._log(logging.INFO, f"Run {kwargs['run_id']} with {kwargs['model']}")

    async def on_usage(self, usage: Item) -> None:
        self._log(logging.DEBUG, f"Used {usage['total_tokens']:,} tokens, ${usage['response_cost']:.4f}")

    async def on_text(self, item: Item) -> None:
        self._log(logging.INFO, f"Model: {vision_items.text_of(item)}")

    async def on_computer_call_start(self, item: Item) -> None:
        self._log(logging.DEBUG, f"Doing {json.dumps(item['action'])}")

    async def on_computer_call_end(self, item: Item, result: list[Item]) -> None:
        self._log(logging.INFO, str(result[0]["text"]))

    async def on_function_call_end(self, item: Item, result: list[Item]) -> None:
        self._log(logging.INFO, f"{item['name']} {item.get('arguments')}: {vision_items.text_of(*result)}")

    async def on_run_end(self, kwargs: Item, old_items: list[Item], new_items: list[Item]) -> None:
        if result := kwargs.get("result"):
            self._log(logging.INFO, f"Run {result.run_id} {result.status}: {result.summary}")

    def _log(self, level: int, text: str) -> None:
        if level >= self.level:
            # A page's or a model's text must not pass for lines of the log.
            self.logger.log(level, "%s", "".join(c if c.isprintable() else " " for c in text[:1_000]))


class TrajectorySaverCallback(AsyncCallbackHandler):
    """Keeps each run in a folder: `turn_001/` with what was sent, answered and done, and `screenshots/`."""

    def __init__(self, trajectory_dir: str | Path, save_screenshots: bool = True) -> None:
        if not isinstance(trajectory_dir, str | Path):
            raise DeskhandError(Code.INVALID_INPUT, "trajectory_dir is the path of a folder.")
        self.trajectory_dir, self.save_screenshots = Path(trajectory_dir).expanduser(), save_screenshots

    async def on_run_start(self, kwargs: Item, old_items: list[Item]) -> None:
        self._folder = self.trajectory_dir / safe_name(kwargs["run_id"])
        self._images: dict[str, str] = {}
        self._turn, self._calls = len(list(self._folder.glob("turn_*"))), 0  # A run that is taken up goes on.
        await self._save("metadata.json", kwargs)

    async def on_llm_start(self, messages: list[Item]) -> list[Item]:
        self._turn, self._calls = self._turn + 1, 0
        await self._save(f"turn_{self._turn:03}/request.json", messages)
        return messages

    async def on_usage(self, usage: Item) -> None:
        await self._save(f"turn_{self._turn:03}/usage.json", usage)

    async def on_llm_end(self, output: list[Item]) -> list[Item]:
        await self._save(f"turn_{self._turn:03}/response.json", output)
        return output

    async def on_computer_call_end(self, item: Item, result: list[Item]) -> None:
        self._calls += 1
        await self._save(f"turn_{self._turn:03}/call_{self._calls:02}.json", [item, *result])

    on_function_call_end = on_computer_call_end

    async def on_run_end(self, kwargs: Item, old_items: list[Item], new_items: list[Item]) -> None:
        result = kwargs.get("result")
        await self._save("metadata.json", kwargs | {"result": result and result.model_dump(mode="json")})

    async def _save(self, name: str, value: object) -> None:
        await asyncio.to_thread(lambda: self._write(name, json.dumps(self._lean(value), indent=2).encode()))

    def _lean(self, value: object) -> object:
        """With each image in a file, and the file's name in its place."""
        if isinstance(value, dict):
            return {name: self._lean(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._lean(each) for each in value]
        if not (isinstance(value, str) and value.startswith("data:image/png;base64,")):
            return value
        if not self.save_screenshots:
            return None
        if (known := digest(value)) not in self._images:
            self._images[known] = f"screenshots/{self._turn:03}-{known[:8]}.png"
            self._write(self._images[known], base64.b64decode(value.partition(",")[2]))
        return self._images[known]

    def _write(self, name: str, content: bytes) -> None:
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self._folder / name).write_bytes(content)
