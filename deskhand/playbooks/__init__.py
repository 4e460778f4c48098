"""Sites and playbooks: their types, loading and lookup."""
