"""Deskhand on Modal: `modal deploy deploy/modal_app.py`. docs/operations/deploy.md lists its secrets."""

import asyncio
import subprocess
import threading
from pathlib import Path

import modal

PORT = 8420
MOST_SANDBOXES = 50
DAY = 24 * 3600

app = modal.App("deskhand")
dockerfile = Path(__file__).with_name("Dockerfile")
image = modal.Image.from_dockerfile(dockerfile, context_dir=dockerfile.parents[1]).entrypoint([])
# A sandbox opens other people's pages, so it gets neither the API's keys nor the models'.
fleet = modal.Secret.from_name(
    "deskhand", required_keys=["TEMPORAL_ADDRESS", "DESKHAND_STORE", "DESKHAND_SEAL_KEY"]
)
service = modal.Secret.from_name("deskhand-service", required_keys=["DESKHAND_API_KEY"])


@app.function(image=image, secrets=[fleet, service], timeout=3600)
@modal.concurrent(max_inputs=200)
@modal.web_server(PORT, startup_timeout=60)
def api():
    subprocess.Popen(["deskhand", "api", "--host", "0.0.0.0", "--port", str(PORT)])


async def in_a_sandbox(ready):
    sandbox = await modal.Sandbox.create.aio(
        "deskhand", "worker", "--once", app=app, image=image, secrets=[fleet], cpu=1, memory=2048, timeout=DAY
    )
    async for line in sandbox.stdout:
        if "Ready." in line:
            ready()
    return await sandbox.stderr.read.aio()


async def send_runs_to_sandboxes():
    from deskhand.core.settings import Settings
    from deskhand.runs.jobs import TASK_QUEUE, lease_queue
    from deskhand.workers.dispatch import dispatch
    from deskhand.workflows.client.connection import connect

    await dispatch(await connect(Settings()), lease_queue(TASK_QUEUE), in_a_sandbox, MOST_SANDBOXES)


@app.cls(image=image, secrets=[fleet, service], min_containers=1, max_containers=1, cpu=1, memory=1024)
class Desk:
    """Always up: the workflows, the model calls, and the loop that makes a sandbox for each run."""

    @modal.enter()
    def start(self):
        self.worker, self.ending = None, threading.Event()
        for job in (self._work, lambda: asyncio.run(send_runs_to_sandboxes())):
            threading.Thread(target=self._keep_up, args=(job,), daemon=True).start()

    def _work(self):
        self.worker = subprocess.Popen(["deskhand", "worker", "--role", "runs", "--role", "models"])
        self.worker.wait()

    def _keep_up(self, job):
        """Either job ends at once if Temporal cannot be reached when it starts."""
        while not self.ending.is_set():
            attempt = threading.Thread(target=job, daemon=True)
            attempt.start()
            attempt.join()
            self.ending.wait(5)

    @modal.method()
    def is_up(self) -> bool:
        return self.worker is not None and self.worker.poll() is None

    @modal.exit()
    def drain(self):
        self.ending.set()
        if self.worker:
            self.worker.terminate()
            self.worker.wait()
