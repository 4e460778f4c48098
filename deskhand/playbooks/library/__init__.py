"""Finds the playbook and the site for a name or a directive."""
