"""Screenshots, and input at their coordinates, for the agent's `vision` mode."""
