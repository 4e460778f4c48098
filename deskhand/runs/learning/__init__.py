"""Compiles the trail (the recorded actions) of a job into a playbook. This package does no I/O."""
