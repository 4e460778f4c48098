"""A workflow of your own, on your own worker, with a Deskhand run as its child.

TEMPORAL_ADDRESS=127.0.0.1:7233 python -m examples.callers.parent_workflow 12001
"""

import asyncio
import sys

from temporalio import workflow
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    from deskhand import run_child


@workflow.defn
class HandleFraud:
    @workflow.run
    async def run(self, order: str) -> str:
        result = await run_child(f"Cancel order {order} because Fraud", key=f"cancel-{order}")
        if result.status != "succeeded":
            return f"Someone must look at order {order}: {result.status}. {result.summary}"
        if result.outcome == "already_shipped":
            return f"Order {order} has shipped. Call the carrier."
        return f"Order {order} is cancelled."


async def main(order: str) -> None:
    temporal = await Client.connect(**ClientConfig.load_client_connect_config())
    async with Worker(temporal, task_queue="orders", workflows=[HandleFraud]):
        print(
            await temporal.execute_workflow(HandleFraud.run, order, id=f"fraud-{order}", task_queue="orders")
        )


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
