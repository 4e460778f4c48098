// Cancels an order through Temporal alone, with no Deskhand package.
//   npm install && TEMPORAL_ADDRESS=127.0.0.1:7233 npm start --silent 12001
import {
  ApplicationFailure,
  CancelledFailure,
  Client,
  Connection,
  WorkflowFailedError,
} from "@temporalio/client";

interface Result {
  run_id: string;
  status: "succeeded" | "failed" | "stopped" | "previewed" | "needs_review";
  outcome: string | null;
  verified: boolean;
  summary: string;
  data: Record<string, unknown>;
  error: { code: string; message: string } | null;
}

async function cancelOrder(client: Client, order: string): Promise<Result> {
  const run = await client.workflow.start<(request: object) => Promise<Result>>("Run", {
    taskQueue: "deskhand",
    workflowId: `cancel-${order}`, // The run's key: starting it again cancels nothing twice.
    workflowIdConflictPolicy: "USE_EXISTING",
    args: [{ playbook: "shop/cancel_order", params: { order } }],
  });
  try {
    return await run.result();
  } catch (error) {
    const cause = error instanceof WorkflowFailedError ? error.cause : undefined;
    // `failed` and `needs_review` fail the workflow, and `stopped` cancels it.
    if (cause instanceof ApplicationFailure && cause.details?.length) return cause.details[0] as Result;
    if (cause instanceof CancelledFailure) return (await run.describe()).memo?.result as Result;
    throw error;
  }
}

const connection = await Connection.connect({ address: process.env.TEMPORAL_ADDRESS });
try {
  const client = new Client({ connection, namespace: process.env.TEMPORAL_NAMESPACE });
  const result = await cancelOrder(client, process.argv[2]);
  console.log(JSON.stringify(result, null, 2));
  process.exitCode = result.status === "succeeded" ? 0 : 1;
} finally {
  await connection.close();
}
