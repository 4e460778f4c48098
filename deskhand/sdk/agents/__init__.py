"""CodeAgent and ComputerAgent, the Python classes that run the agent from a caller's program."""
