"""The HTTP API. It keeps no state of its own, so any replica serves any run."""
