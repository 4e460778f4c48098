"""Deskhand's settings, read from the DESKHAND_* environment variables."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """Each field is read from the variable DESKHAND_<FIELD>. An empty variable counts as unset."""

    model_config = SettingsConfigDict(
        env_prefix="DESKHAND_", env_ignore_empty=True, frozen=True, defer_build=True
    )

    home: Path = Field(
        default=Path("~/.deskhand"), description="The folder that holds all of Deskhand's state."
    )
    playbooks: Path = Field(
        default=Path("playbooks"), description="The folder of playbooks, with one subfolder for each site."
    )
    profiles: Path = Field(
        default=Path("profiles"), description="The folder of the agent's profiles, which `--profile` names."
    )
    model: str | None = Field(
        default=None,
        description="The agent's model, as a Pydantic AI model string. If unset, no model is called.",
    )
    browser: Path | None = Field(
        default=None, description="The path of Chromium or Chrome. If unset, Deskhand looks for one."
    )
    browser_url: SecretStr | None = Field(
        default=None,
        description="The CDP URL of a running Chromium to use instead. Jobs in it can only read.",
    )
    headed: bool = Field(
        default=False,
        description="`1` gives the worker's browser a window, on a virtual display if there is no other.",
    )
    live_address: str = Field(
        default="127.0.0.1",
        pattern=r"^(\[[0-9A-Fa-f:]+\]|[\w.-]+)(:[0-9]{1,5})?$",
        description="The `HOST` or `HOST:PORT` at which the API reaches this worker, for the live view.",
    )
    temporal_cli: Path | None = Field(
        default=None, description="The path of the Temporal CLI. If unset, Deskhand finds or installs one."
    )
    store: str | None = Field(
        default=None,
        description="A folder or `s3://BUCKET/PREFIX` for all records. If unset, `store` in the home.",
    )
    seal_key: SecretStr | None = Field(
        default=None,
        description="The key that encrypts secrets and saved logins. If unset, `seal.key` in the home.",
    )
    secrets_dir: Path | None = Field(
        default=None, description="A folder of secrets, in which the file `SITE/NAME` holds one secret."
    )
    retention_days: float = Field(
        default=30,
        ge=0,
        le=36_500,
        description="How many days the store keeps a run that has ended. 0 keeps everything.",
    )
    outage_minutes: float = Field(
        default=15,
        ge=0,
        le=1440,
        description="How many minutes a run waits for a site that is down. 0 fails the run at once.",
    )
    worker_wait_seconds: float = Field(
        default=60,
        ge=0,
        le=600,
        description="How many seconds a run waits for a silent worker whose page it cannot get elsewhere.",
    )
    takeover_minutes: float = Field(
        default=15,
        ge=0,
        le=1440,
        description="How many minutes a run waits for a person to take over. 0 fails the run at once.",
    )
    log_format: Literal["text", "json"] | None = Field(
        default=None,
        description="`text` or `json`. If unset, logs are text on a terminal and JSON lines otherwise.",
    )
    api_key: SecretStr | None = Field(
        default=None, description="An API key with every role. If no key is set, `api.key` in the home."
    )
    api_keys: SecretStr | None = Field(
        default=None, description="Named API keys, separated by commas. Each is `name:role+role:key`."
    )
    api_hosts: str = Field(
        default="",
        description="Further host names that the API answers to, such as a proxy's, separated by commas.",
    )
    api_models: str | None = Field(
        default=None,
        description="The models that API callers may name, as names or patterns separated by commas.",
    )
    api_profile: str | None = Field(
        default=None,
        description="The name of a profile whose limits apply to every run started through the API.",
    )
    max_queued: int = Field(
        default=1000,
        ge=0,
        description="The API refuses new runs with HTTP 429 while this many are queued or running.",
    )
    max_workbenches: int = Field(
        default=2,
        ge=0,
        description="How many authors may have a browser in the console at once. 0 turns the workbench off.",
    )
    workbench_saving: bool = Field(
        default=False,
        description="`1` lets a key with the role `publish` change playbooks and `site.yaml` in the console.",
    )
    listed_origins: str = Field(
        default="",
        description="Private origins that API callers may name as pages or webhooks, separated by commas.",
    )
    webhook_secret: SecretStr | None = Field(
        default=None,
        description="Signs webhooks: `whsec_` and then base64. If unset, it is derived from the seal key.",
    )
    console_url: str | None = Field(
        default=None,
        pattern=r"^https?://[^\s@#?]+$",
        description="The console's address, for the links in messages. If unset, `serve` uses its own.",
    )
    temporal_ui: str | None = Field(
        default=None, description="The address of your Temporal service's web UI, for the console's links."
    )
    payload_keys: SecretStr | None = Field(
        default=None,
        description="Keys for Temporal payloads, separated by commas. The first encrypts; any decrypts.",
    )
    codec_origins: str = Field(
        default="",
        description="The origins of the Temporal UIs that may call the codec endpoint, separated by commas.",
    )
    drain_seconds: float = Field(
        default=30,
        ge=0,
        le=86_400,
        description="How many seconds a worker gives its runs to finish after SIGTERM.",
    )
    browser_max_minutes: float = Field(
        default=60, gt=0, description="A browser older than this many minutes is replaced between runs."
    )
    browser_max_mb: int = Field(
        default=1024,
        gt=0,
        description="A browser that uses more than this many MB of memory is replaced between runs.",
    )

    @field_validator("home", "playbooks", "profiles")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("webhook_secret")
    @classmethod
    def _check_webhook_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret and not re.fullmatch(r"(whsec_)?[A-Za-z0-9+/]{16,}={0,2}", secret.get_secret_value()):
            raise ValueError("it must be whsec_ and then base64, such as `openssl rand -base64 32` prints")
        return secret

    @field_validator("live_address")
    @classmethod
    def _check_live_address(cls, address: str) -> str:
        urlsplit(f"//{address}").port  # noqa: B018 (it raises for a port that is out of range)
        return address

    @property
    def live_host_and_port(self) -> tuple[str, int]:
        """Port 0 stands for any free one."""
        address = urlsplit(f"//{self.live_address}")
        return address.hostname or "", address.port or 0

    @property
    def uses_service(self) -> bool:
        """Whether the TEMPORAL_* variables name a service, to be used in place of the embedded server."""
        return bool(os.environ.get("TEMPORAL_ADDRESS") or os.environ.get("TEMPORAL_PROFILE"))

    def slots(self, wanted: int) -> int:
        """How many runs a worker may serve at once.

        A browser reached by URL serves only one, because two runs could not tell their frames apart in it.
        """
        return 1 if self.browser_url else wanted

    def folder(self, *names: str) -> Path:
        """Return a folder in the home, creating it if needed so that only its owner can enter it."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = self.home.joinpath(*names)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    def secret_file(self, name: str) -> str:
        """Return the random secret in the home file `name`, creating the file on first use."""
        path = self.home / name
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=self.folder()) as draft, suppress(FileExistsError):
                print(secrets.token_urlsafe(32), file=draft, flush=True)
                os.link(draft.name, path)  # Of two processes that start at once, one key wins.
        return path.read_text().strip()
