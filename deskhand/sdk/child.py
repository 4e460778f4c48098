"""A run as a child of the caller's own workflow."""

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
    """Gives the result, also of a run that failed or needs review. One that is stopped raises.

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
            # The default would terminate it, perhaps in the middle of a write.
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
            static_summary=(directive or options.get("playbook", ""))[:200],
        )
    except ChildWorkflowError as ended:
        if not (isinstance(ended.cause, ApplicationError) and ended.cause.details):
            raise
        result = ended.cause.details[0]
    return Result.model_validate(result)
