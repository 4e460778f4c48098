"""Chooses the OpenTelemetry exporters for traces, metrics and logs from the OTEL_* variables."""

import os
from typing import Any, Literal

from deskhand.core.errors import Code, DeskhandError

Signal = Literal["traces", "metrics", "logs"]
SIGNALS: tuple[Signal, ...] = ("traces", "metrics", "logs")
_PROTOCOLS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


def is_exporting() -> bool:
    """Whether any exporter is configured. If none is, the OpenTelemetry SDK is never imported."""
    return any(map(_exporter_names, SIGNALS))


def exporters(signal: Signal) -> list[Any]:
    """Load the exporter classes that are configured for the signal."""
    from importlib.metadata import entry_points

    installed, made = entry_points(group=f"opentelemetry_{signal}_exporter"), []
    for name in _exporter_names(signal):
        if name == "otlp":
            protocol = _otlp(signal, "PROTOCOL") or "http/protobuf"
            if protocol not in _PROTOCOLS:
                raise _unknown("OTEL_EXPORTER_OTLP_PROTOCOL", protocol, sorted(_PROTOCOLS))
            name = _PROTOCOLS[protocol]
        if name not in installed.names:
            raise _unknown(f"OTEL_{signal.upper()}_EXPORTER", name, sorted({*installed.names, "none"}))
        made.append(installed[name].load())
    return made


def _exporter_names(signal: Signal) -> list[str]:
    if _variable("OTEL_SDK_DISABLED").lower() == "true":
        return []
    named = _variable(f"OTEL_{signal.upper()}_EXPORTER") or ("otlp" if _otlp(signal, "ENDPOINT") else "")
    return [name for each in named.lower().split(",") if (name := each.strip()) not in ("", "none")]


def _otlp(signal: Signal, option: str) -> str:
    return _variable(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{option}") or _variable(
        f"OTEL_EXPORTER_OTLP_{option}"
    )


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _unknown(variable: str, value: str, known: list[str]) -> DeskhandError:
    return DeskhandError(Code.INVALID_INPUT, f'{variable}: "{value}" is not one of {", ".join(known)}.')
