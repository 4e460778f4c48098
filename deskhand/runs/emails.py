"""Finds the steps that make a site send the email which an `ask` then reads.

The message may arrive before the `ask` begins, so the end of the mailbox is noted before such a step.
"""

from collections.abc import Sequence

from deskhand.playbooks import steps as s
from deskhand.playbooks.playbook import Plan
from deskhand.playbooks.values import walk

_MAY_SEND = (s.Open, s.Click, s.Press, s.Select, s.Tick, s.Request, s.Instruct)


def _step_lists(plan: Plan) -> list[Sequence[s.Step]]:
    return [part.steps for part in (plan.site.login, plan.playbook, *plan.used.values()) if part]


def reads_email(plan: Plan) -> bool:
    return any(isinstance(step, s.Ask) and step.email for steps in _step_lists(plan) for step in walk(steps))


def sending_steps(plan: Plan) -> list[s.Step]:
    """Each step that may be the last to act on the site before an `ask` with `email`."""
    found: list[s.Step] = []

    def follow(steps: Sequence[s.Step], last: list[s.Step]) -> list[s.Step]:
        for step in steps:
            match step:
                case s.Ask() if step.email:
                    found.extend(last)
                case s.When():
                    last = _merged(follow(step.steps, last), follow(step.otherwise, last))
                case s.ForEach():
                    last = _merged(last, follow(step.steps, last))
                case s.Use():
                    last = follow(plan.used[step.playbook].steps, last)
                case _ if isinstance(step, _MAY_SEND):
                    last = [step]
        return last

    for steps in _step_lists(plan) if reads_email(plan) else ():
        follow(steps, [])
    return _merged(found)


def _merged(*lists: list[s.Step]) -> list[s.Step]:
    return [*{id(step): step for steps in lists for step in steps}.values()]
