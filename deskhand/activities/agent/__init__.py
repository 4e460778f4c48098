"""The activities of the Agent workflow: model turns and browser actions."""
