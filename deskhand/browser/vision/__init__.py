"""Screenshots, and mouse and keyboard input at their coordinates, for the agent's `vision` mode."""
