"""Settings, read from DESKHAND_* variables."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, SecretStr, field_validator, model_validator

from deskhand.core.base_model import Model


class Settings(Model):
    model_config = ConfigDict(extra="forbid", validate_default=True)

    home: Path = Field(default=Path("~/.deskhand"))
    playbooks: Path = Field(default=Path("playbooks"))
    profiles: Path = Field(default=Path("profiles"))
    model: str | None = None
    browser: Path | None = None
    browser_url: SecretStr | None = None
    headed: bool = False
    temporal_cli: Path | None = None
    store: str | None = None
    seal_key: SecretStr | None = None
    secrets_dir: Path | None = None
    retention_days: float = Field(default=30, ge=0, le=36_500)
    """0 keeps everything."""
    log_format: Literal["text", "json"] | None = None
    api_key: SecretStr | None = None
    api_keys: SecretStr | None = None
    """Each is `name:role+role:key`."""
    api_hosts: str = ""
    api_models: str | None = None
    api_profile: str | None = None
    max_queued: int = Field(default=1000, ge=0)
    listed_origins: str = ""
    """Private origins that a remote caller may name, separated by commas."""
    webhook_secret: SecretStr | None = None
    temporal_ui: str | None = None
    payload_keys: SecretStr | None = None
    """Separated by commas. The first encrypts, and any decrypts."""
    codec_origins: str = ""
    """The Temporal UIs that may call the codec endpoint, separated by commas."""
    drain_seconds: float = Field(default=30, ge=0, le=86_400)
    browser_max_minutes: float = Field(default=60, gt=0)
    browser_max_mb: int = Field(default=1024, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _from_variables(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Importing pydantic-settings for this would add an eighth to `deskhand check`."""
        found = {name: os.environ.get(f"DESKHAND_{name.upper()}") for name in cls.model_fields}
        return {name: value for name, value in found.items() if value} | given

    @field_validator("home", "playbooks", "profiles")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("webhook_secret")
    @classmethod
    def _signs(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret and not re.fullmatch(r"(whsec_)?[A-Za-z0-9+/]{16,}={0,2}", secret.get_secret_value()):
            raise ValueError("it must be whsec_ and then base64, such as `openssl rand -base64 32` prints")
        return secret

    @property
    def uses_service(self) -> bool:
        """Whether the TEMPORAL_* variables name a service, to be used in place of the embedded server."""
        return bool(os.environ.get("TEMPORAL_ADDRESS") or os.environ.get("TEMPORAL_PROFILE"))

    def slots(self, wanted: int) -> int:
        """In a browser that two runs shared, neither could tell its inner frames from the other's."""
        return 1 if self.browser_url else wanted

    def folder(self, *names: str) -> Path:
        """A folder in the home, which only its owner can enter."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = self.home.joinpath(*names)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    def secret_file(self, name: str) -> str:
        """A random secret that the home keeps. It is made when it is first asked for."""
        path = self.home / name
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=self.folder()) as draft, suppress(FileExistsError):
                print(secrets.token_urlsafe(32), file=draft, flush=True)
                os.link(draft.name, path)  # Of two processes that start at once, one key wins.
        return path.read_text().strip()
