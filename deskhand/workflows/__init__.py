"""The Temporal workflows (Run, Agent, Batch, Webhook and Notification), and the client that starts them."""
