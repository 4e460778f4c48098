"""The prompts and tools of the agent, and the call to its model."""
