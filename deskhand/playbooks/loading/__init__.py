"""Loads YAML files into playbooks and sites."""
