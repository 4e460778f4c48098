"""The Temporal activities, through which the workflows reach the browser, the model and the store."""
