"""What only the agent does in a browser: the page map, its guards and its scripts."""
