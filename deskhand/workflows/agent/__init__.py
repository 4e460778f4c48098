"""The Agent workflow: model turns and browser actions."""
