"""The activities: thin calls from Temporal to the browser, the model and the store."""
