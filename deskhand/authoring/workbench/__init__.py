"""The workbench: a session in which an author writes a playbook against the live page."""
