"""One module for each command. Each imports what it needs only when it is called."""
