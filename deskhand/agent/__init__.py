"""The agent's prompts, tools and transcript, and the requests to its language model."""
