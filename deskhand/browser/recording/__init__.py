"""Records what a person or the agent does in a page, for learning a playbook."""
