"""API keys, roles and console sessions."""
