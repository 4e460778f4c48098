"""The callback interface of ComputerAgent, and built-in callbacks for images, budgets, logs and files."""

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
    """The hooks of a ComputerAgent. A callback is any object with some of these methods, async or not.

    If a hook raises, the run stops and `run` raises the same exception.
    """

    async def on_run_start(self, kwargs: Item, old_items: list[Item]) -> None:
        """Called first. `kwargs` has `run_id`, `model` and `stream`. `old_items` were given to `run`."""

    async def on_run_continue(self, kwargs: Item, old_items: list[Item], new_items: list[Item]) -> bool:
        """Called before each model call. Return False to stop the run."""
        return True

    async def on_run_end(self, kwargs: Item, old_items: list[Item], new_items: list[Item]) -> None:
        """Called however the run ended. `kwargs` now has `result` too, unless the run never began."""

    async def on_llm_start(self, messages: list[Item]) -> list[Item]:
        """Returns the messages to send to the model. A change applies to this call only."""
        return messages

    async def on_api_start(self, kwargs: Item) -> None:
        """Called before the request. `kwargs` has `model` and the `messages` that are sent."""

    async def on_api_end(self, kwargs: Item, result: Item) -> None:
        """Called after the request. `result` has the model's unchanged `output` and `usage`."""

    async def on_llm_end(self, output: list[Item]) -> list[Item]:
        """Returns the items to use as the model's answer."""
        return output

    async def on_responses(self, kwargs: Item, responses: Item) -> None:
        """Called after `on_llm_end`. `responses` has the final `output` and its `usage`."""

    async def on_usage(self, usage: Item) -> None:
        """Called with the tokens and the cost of one model call."""

    async def on_text(self, item: Item) -> None:
        """Called with each text message of the model."""

    async def on_computer_call_start(self, item: Item) -> Item | bool | None:
        """Called before an action. Return another call to replace it, or False to refuse it."""
        return None

    async def on_computer_call_end(self, item: Item, result: list[Item]) -> None:
        """Called after an action. `result` holds the output item."""

    async def on_function_call_start(self, item: Item) -> Item | bool | None:
        """Called before a function call. Return another call to replace it, or False to refuse it."""
        return None

    async def on_function_call_end(self, item: Item, result: list[Item]) -> None:
        """Called after a function call. `result` holds the output item."""

    async def on_screenshot(self, screenshot: bytes, name: str) -> None:
        """Called with the PNG that was taken after a call."""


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
    """Logs the run, the model's text and each call's outcome at INFO, and the calls and usage at DEBUG."""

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
            # Control characters are removed, so that text from a page or a model cannot forge log lines.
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
        # A resumed run continues its numbering.
        self._turn, self._calls = len(list(self._folder.glob("turn_*"))), 0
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
        await asyncio.to_thread(
            lambda: self._write(name, json.dumps(self._extract_images(value), indent=2).encode())
        )

    def _extract_images(self, value: object) -> object:
        """Saves each inline image to a file, and returns the value with the file names in their place."""
        if isinstance(value, dict):
            return {name: self._extract_images(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._extract_images(each) for each in value]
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
