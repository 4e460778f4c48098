"""Records what a person or the agent does in a page, so that a playbook can be learned from it."""
