"""All error codes, and `DeskhandError`, the exception that carries one."""

from enum import StrEnum

from pydantic import JsonValue

from deskhand.core.base_model import Model


class Code(StrEnum):
    # Bad input, found before any page opens.
    INVALID_PLAYBOOK = "invalid_playbook"
    INVALID_INPUT = "invalid_input"
    INVALID_PARAM = "invalid_param"
    NO_PLAYBOOK = "no_playbook"
    AMBIGUOUS_DIRECTIVE = "ambiguous_directive"
    MISSING_SECRET = "missing_secret"
    KEY_CONFLICT = "key_conflict"
    RUN_NOT_FOUND = "run_not_found"
    SCHEDULE_NOT_FOUND = "schedule_not_found"
    NO_BROWSER = "no_browser"
    TEMPORAL_UNAVAILABLE = "temporal_unavailable"
    STORE_DAMAGED = "store_damaged"
    # A request to the HTTP API, or a reply to a run, that is refused.
    UNAUTHORIZED = "unauthorized"
    FORBIDDEN = "forbidden"
    NOT_FOUND = "not_found"
    CONFLICT = "conflict"
    TOO_LARGE = "too_large"
    TOO_MANY_RUNS = "too_many_runs"
    UNAVAILABLE = "unavailable"
    # The site and the browser.
    SITE_UNREACHABLE = "site_unreachable"
    SITE_ERROR = "site_error"
    LOGIN_FAILED = "login_failed"
    SIGNED_OUT = "signed_out"
    BROWSER_LOST = "browser_lost"
    ORIGIN_BLOCKED = "origin_blocked"
    CAPTCHA = "captcha"
    MAILBOX_ERROR = "mailbox_error"
    NO_EMAIL = "no_email"
    # A step.
    TARGET_NOT_FOUND = "target_not_found"
    ROW_NOT_FOUND = "row_not_found"
    AMBIGUOUS_TARGET = "ambiguous_target"
    ACTION_FAILED = "action_failed"
    UNEXPECTED_DIALOG = "unexpected_dialog"
    CHECK_FAILED = "check_failed"
    BAD_VALUE = "bad_value"
    # Writes.
    WRITE_BLOCKED = "write_blocked"
    WRITE_REJECTED = "write_rejected"
    WRITE_IN_DOUBT = "write_in_doubt"
    NOT_PROVEN = "not_proven"
    APPROVAL_DENIED = "approval_denied"
    WAIT_EXPIRED = "wait_expired"
    ABANDONED = "abandoned"
    LOCKED = "locked"
    # The agent.
    MODEL_ERROR = "model_error"
    AGENT_GAVE_UP = "agent_gave_up"
    MAX_STEPS = "max_steps"
    TOO_MANY_ERRORS = "too_many_errors"
    AGENT_STUCK = "agent_stuck"
    MAX_COST = "max_cost"
    OUTPUT_INVALID = "output_invalid"
    ACTION_REFUSED = "action_refused"
    TOO_MANY_URLS = "too_many_urls"
    # The run.
    STOPPED = "stopped"
    TIMED_OUT = "timed_out"
    LIMIT_EXCEEDED = "limit_exceeded"
    INTERNAL = "internal"


BAD_INPUT = frozenset(
    {
        Code.INVALID_PLAYBOOK,
        Code.INVALID_INPUT,
        Code.INVALID_PARAM,
        Code.NO_PLAYBOOK,
        Code.AMBIGUOUS_DIRECTIVE,
        Code.MISSING_SECRET,
        Code.KEY_CONFLICT,
        Code.RUN_NOT_FOUND,
        Code.SCHEDULE_NOT_FOUND,
        Code.FORBIDDEN,
        Code.CONFLICT,
        Code.NO_BROWSER,
        Code.TEMPORAL_UNAVAILABLE,
        Code.STORE_DAMAGED,
    }
)
"""The codes for which a command exits with 2, provided that the run sent no write."""


class Error(Model):
    """An error as data, in a result or an HTTP response."""

    code: Code
    message: str
    details: dict[str, JsonValue] = {}

    @property
    def outage(self) -> str | None:
        """How the site was unavailable, such as `HTTP 503`, if that may be the cause of this error."""
        cause = self.details.get("outage")
        return cause if isinstance(cause, str) else None


class DeskhandError(Exception):
    """A failure that a user can act on. The message gives the place, the cause and the way out."""

    def __init__(self, code: Code, message: str, **details: JsonValue) -> None:
        super().__init__(message)
        self.code = code
        self.error = Error(code=code, message=message, details=details)

    @classmethod
    def of(cls, error: Error) -> "DeskhandError":
        return cls(error.code, error.message, **error.details)
