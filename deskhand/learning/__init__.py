"""From the trail of a job that was done once, by the agent or by a person, to a playbook. It does no I/O."""
