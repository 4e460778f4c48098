"""The browser code that only the agent uses: the page map, guardrails on its actions, and its scripts."""
