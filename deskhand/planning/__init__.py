"""Turns a caller's request into a plan, with this process's playbooks, profiles and secrets."""
