"""SeaweedFS on loopback, as a real S3 server. `weed` comes from PATH; conda-forge has it as `seaweedfs`."""

import random
import shutil
import subprocess
from pathlib import Path

import httpx

from deskhand.workers.server_process import PORTS, is_free
from tests.support.rig import until

_PARTS = ("s3", "filer", "master", "volume")


class Seaweed:
    """`async with Seaweed(folder) as s3:` gives `s3.env`, which names the endpoint and the credentials."""

    program = shutil.which("weed")

    def __init__(self, folder):
        self._folder = Path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        free = filter(is_free, random.sample(PORTS, 100))
        self._ports = {f"{part}.port{kind}": next(free) for part in _PARTS for kind in ("", ".grpc")}
        self._keys = {"AWS_ACCESS_KEY_ID": "deskhand", "AWS_SECRET_ACCESS_KEY": "only-for-this-server"}
        self.url = f"http://127.0.0.1:{self._ports['s3.port']}"
        self.env = self._keys | {
            "DESKHAND_STORE": "s3://deskhand/fleet",
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    async def start(self):
        options = self._ports | {
            "dir": self._folder,
            "ip": "127.0.0.1",
            "s3.port.iceberg": 0,
            "s3.localSocket": self._folder / "s3.sock",
            "filer.localSocket": self._folder / "filer.sock",
            "master.peers": "none",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 32,
        }
        command = [self.program, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        with (self._folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, env=self._keys, cwd=self._folder, stdout=log, stderr=log)
        async with httpx.AsyncClient(trust_env=False) as http:

            async def is_up():
                assert self.process.poll() is None, (self._folder / "log").read_text()[-2000:]
                try:
                    return (await http.get(f"{self.url}/healthz")).is_success
                except httpx.TransportError:
                    return False

            await until(is_up)

    def kill(self):
        self.process.kill()
        self.process.wait()

    async def __aenter__(self):
        try:
            await self.start()
        except BaseException:
            self.kill()
            raise
        return self

    async def __aexit__(self, *_):
        self.kill()
