"""`run_child`: starts a Deskhand run as a child of the caller's own Temporal workflow."""

from typing import Unpack

from temporalio import workflow
from temporalio.exceptions import ApplicationError, ChildWorkflowError

with workflow.unsafe.imports_passed_through():
    from pydantic_core import to_jsonable_python

    from deskhand.core.results import Result
    from deskhand.sdk.types import Options


async def run_child(
    directive: str | None = None,
    *,
    key: str | None = None,
    task_queue: str = "deskhand",
    **options: Unpack[Options],
) -> Result:
    """Returns the run's result, even if the run failed or needs review. Raises if the run is stopped.

    `key` is the run's id. With the same key, no write is sent again, even after a reset of the parent.
    """
    run_id = key or f"{workflow.info().workflow_id[:150]}-{workflow.uuid4().hex[:10]}"
    if key and options.get("dry_run"):
        run_id = f"{key}-preview-{workflow.uuid4().hex[:10]}"
    try:
        result = await workflow.execute_child_workflow(
            "Run",
            to_jsonable_python({"directive": directive, **options}),
            id=run_id,
            task_queue=task_queue,
            # The default policy would terminate the run, perhaps in the middle of a write.
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
            static_summary=(directive or options.get("playbook", ""))[:200],
        )
    except ChildWorkflowError as ended:
        if not (isinstance(ended.cause, ApplicationError) and ended.cause.details):
            raise
        result = ended.cause.details[0]
    return Result.model_validate(result)
