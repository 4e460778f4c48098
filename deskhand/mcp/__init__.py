"""The MCP server, through which an AI assistant runs playbooks."""
