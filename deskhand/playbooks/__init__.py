"""The playbook language: the types of sites, playbooks and steps, and their loading and lookup."""
