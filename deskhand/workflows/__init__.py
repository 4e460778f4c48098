"""The Temporal workflows (Run, Agent, Batch and Webhook), and the client that starts them."""
