"""Carries pictures and input between the API and the process that has a browser, and runs a takeover."""
