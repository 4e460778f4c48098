"""The subcommands, each of which imports what it needs only when it is called, so that all start fast."""
