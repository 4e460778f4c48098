"""Policy as pure functions: what a run may reach, send and reveal."""
