"""Playbooks that are written, mended and tested from runs."""
