"""Trace context and logs. Nothing here imports the OpenTelemetry SDK."""
