"""Builds the run request for one trial of an evaluation case."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pydantic import JsonValue

from deskhand.authoring.evaluation.suite import Case
from deskhand.core.errors import Code, DeskhandError
from deskhand.core.page_probes import Probe, Script
from deskhand.core.settings import Settings
from deskhand.planning.plans import planned, require_model, with_secrets
from deskhand.planning.profiles import with_profile
from deskhand.playbooks.library.lookup import Library
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.steps import Instruct
from deskhand.playbooks.values import evaluate, render, roots, walk
from deskhand.runs.jobs import RunRequest

_SPOIL_EVERY_TRIAL = (Code.INVALID_PLAYBOOK, Code.INVALID_INPUT, Code.MISSING_SECRET)


@dataclass
class Planner:
    """Builds the template values and the run request of each trial."""

    settings: Settings
    env: Mapping[str, str]
    seed: int = 1
    credentials: Mapping[str, str] = field(default_factory=dict)
    needs_model: bool = True
    """Whether a model must be configured here, because no other worker supplies one."""
    models: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._library = Library(self.settings.playbooks, self.env)

    def values(self, case: Case, number: int, run_id: str) -> dict[str, JsonValue]:
        values: dict[str, JsonValue] = case.values | {
            "case": case.name,
            "trial": str(number),
            "seed": str(self.seed + number - 1),
            "run": {"id": run_id},
            "env": dict(self.env),
        }
        params = case.request.get("params")
        for name, template in params.items() if isinstance(params, dict) else ():
            with suppress(DeskhandError):  # The value depends on the setup's output.
                values.setdefault(name, evaluate(template, values))
        return values

    def validate(self, case: Case) -> None:
        """Raises any error that would spoil every trial of the case, before time or money is spent."""
        stored = {command.store_as for command in case.setup if command.store_as}
        faults = {*_SPOIL_EVERY_TRIAL}
        if "playbook" in case.request:
            faults.add(Code.NO_PLAYBOOK)
        if stored & roots([case.request, *case.expect.text]):
            # A stand-in for what the set-up will print must not choose the playbook or the site.
            rest = {name: each for name, each in case.request.items() if name != "params"}
            if "playbook" not in rest or stored & roots(rest):
                return
            faults.remove(Code.INVALID_INPUT)
        elif case.expect.status and "failed" not in case.expect.status:
            faults.add(Code.INVALID_PARAM)
        stand_ins = replace(case, values=case.values | dict.fromkeys(stored, "1"))
        try:
            self.request(case, self.values(stand_ins, 1, "eval-0123456789ab"))
        except DeskhandError as error:
            if error.code in faults and case.expect.fields.get("error") != error.code:
                why = re.sub(r"--param (\w+)=VALUE", r"params: {\1: VALUE}", str(error))
                raise DeskhandError(error.code, f"{case.place}: {why}") from None

    def request(self, case: Case, values: dict[str, JsonValue]) -> RunRequest:
        """Builds the trial's request, and adds the run's params to `values`."""
        settings = self.settings
        request = RunRequest.parse(evaluate(case.request, values))
        request = with_profile(request, settings, request.model_fields_set)
        model = None if case.mode == "playbook_only" else request.model or settings.model
        changes = {"model": model, "hand_off": case.mode != "playbook_only", "remembers": case.remember}
        if case.directive_from_page:
            changes["directive"] = f"(from the page of {render('${run.id}', values)})"
        request = request.model_copy(update=changes)
        is_the_agents = case.mode == "agent_only" or case.directive_from_page
        hands_off = case.mode == "hybrid" and case.handoff == "require"
        if (is_the_agents or hands_off) and self.needs_model and not model:
            message = "This case needs a model. Set DESKHAND_MODEL or pass --model."
            raise DeskhandError(Code.INVALID_INPUT, message)
        if is_the_agents:
            request = self._for_the_agent(request)
        else:
            request = planned(request, settings, self.env, self._library)
        assert request.plan
        if case.mode == "playbook_only":
            _require_no_agent(request.plan, request.directive)
        elif self.needs_model:
            require_model(request, settings)
        self.models += [model] if model and model not in self.models else []
        values |= request.params | request.plan.params | values | {"params": request.plan.params}
        request = request.model_copy(update={"probe": _probe(case, values)})
        return with_secrets(request, settings, self.credentials, complete=not settings.uses_service)

    def _for_the_agent(self, request: RunRequest) -> RunRequest:
        """Turns the request into the same job on the same site, but with no playbook."""
        library, directive, plan = self._library, request.directive, None
        with suppress(*([] if request.playbook else [DeskhandError])):
            plan = library.plan(
                **request.model_dump(include={"directive", "playbook", "params", "site", "start_url"})
            )
        if plan and plan.playbook:
            params = request.params if directive else plan.params
            directive = directive or plan.playbook.description or plan.playbook.name
            plan = Plan(site=plan.site, params=plan.params)
        else:
            params = request.params
            plan = library.agent_plan(directive or "", request.site, request.start_url)
            plan = plan.model_copy(update={"params": params})
        return request.model_copy(
            update={"plan": plan, "playbook": None, "directive": directive, "params": params}
        )


def _require_no_agent(plan: Plan, directive: str | None) -> None:
    if not plan.playbook:
        raise DeskhandError(
            Code.NO_PLAYBOOK, f'No playbook fits "{directive}", and the mode is playbook_only.'
        )
    for playbook in (plan.playbook, *plan.used.values()):
        if any(isinstance(step, Instruct) for step in walk(playbook.steps)):
            raise DeskhandError(
                Code.INVALID_INPUT, f"{playbook.name} has an agent step. Use the mode hybrid."
            )


def _probe(case: Case, values: dict[str, JsonValue]) -> Probe | None:
    expect, given = case.expect, {name: value for name, value in values.items() if name != "env"}
    if not (case.page_setup or expect.needs_page):
        return None
    texts = tuple(render(text, values) for text in (*expect.text, *expect.no_text))
    if not all(map(str.strip, texts)):
        raise DeskhandError(Code.BAD_VALUE, "An expected text is empty, so there is nothing to look for.")
    return Probe(
        before=Script(source=case.page_setup, values=given) if case.page_setup else None,
        directs=case.directive_from_page,
        looks=expect.needs_page,
        texts=texts,
        after=tuple(Script(source=each.source, values=given) for each in expect.scripts),
    )
