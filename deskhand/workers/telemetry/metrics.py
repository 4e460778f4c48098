"""Defines and records a worker's OpenTelemetry metrics."""

from opentelemetry.metrics import Histogram, Meter

from deskhand.core.results import Result, Usage
from deskhand.runs.jobs import Record

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600, 14_400, 86_400)
_TOKENS = tuple(4**power for power in range(14))


class Metrics:
    def __init__(self, meter: Meter) -> None:
        def seconds(name: str, about: str) -> Histogram:
            return meter.create_histogram(name, "s", about, explicit_bucket_boundaries_advisory=_SECONDS)

        counter, level = meter.create_counter, meter.create_up_down_counter
        self._runs = counter("deskhand.runs", "{run}", "Runs that have ended")
        self._duration = seconds("deskhand.run.duration", "From a run's start to its end")
        self._heals = counter("deskhand.heals", "{step}", "Steps that were healed with no model")
        self._handoffs = counter("deskhand.handoffs", "{handoff}", "Steps that were handed to the agent")
        self._writes = counter("deskhand.writes", "{write}", "Writes that were released")
        self._blocked = counter("deskhand.writes.blocked", "{write}", "Writes that were not let out")
        self._cost = counter(
            "deskhand.model.cost", "{USD}", "What model calls cost, where the price is known"
        )
        self._tokens = meter.create_histogram(
            "gen_ai.client.token.usage", "{token}", explicit_bucket_boundaries_advisory=_TOKENS
        )
        self.model_duration = seconds("gen_ai.client.operation.duration", "A model call")
        self.step_duration = seconds("deskhand.step.duration", "An attempt at a step or an agent's action")
        self.queue_wait = seconds("deskhand.queue.wait", "From asking for a browser to being given one")
        self.slots = level("deskhand.slots", "{slot}", "The worker's slots")
        self.busy_slots = level("deskhand.slots.busy", "{slot}", "The slots that a run holds")

    def run_ended(self, record: Record, result: Result) -> None:
        where = {"deskhand.site": record.job.plan.site.name, "deskhand.playbook": result.playbook or ""}
        self._count(result, where)
        # What came before a review was counted when the run first ended.
        events = record.state.events if record.state else []
        review = max((at for at, event in enumerate(events) if event.type == "review"), default=0)
        # A repair names its step without the loop pass or the `use` that it ran in.
        earlier = {(event.step or "").rpartition("/")[2] for event in events[:review]}
        events = events[review:]
        blocked = [event.outcome == "blocked" for event in events if event.type == "write"]
        self._heals.add(
            len({(each.playbook, each.step) for each in result.repairs if each.step not in earlier}), where
        )
        self._handoffs.add(sum(event.type == "handoff" for event in events), where)
        self._blocked.add(sum(blocked), where)
        self._writes.add(len(blocked) - sum(blocked), where)

    def failed_start(self, result: Result) -> None:
        """Counts a scheduled run that could not be planned. Its site is taken from its playbook's name."""
        playbook = result.playbook or ""
        where = {"deskhand.site": playbook.rpartition("/")[0], "deskhand.playbook": playbook}
        self._count(result, where)

    def _count(self, result: Result, where: dict[str, str]) -> None:
        how = where | {"deskhand.status": result.status, "deskhand.path": result.path}
        self._runs.add(1, how | ({"error.type": result.error.code.value} if result.error else {}))
        self._duration.record(result.duration_ms / 1000, how)

    def model_answered(self, usage: Usage, model: dict[str, str]) -> None:
        self._tokens.record(usage.prompt_tokens, model | {"gen_ai.token.type": "input"})
        self._tokens.record(usage.completion_tokens, model | {"gen_ai.token.type": "output"})
        self._cost.add(usage.cost, model)
