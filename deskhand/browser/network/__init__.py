"""The gate that holds every write, and the proxy that keeps Chromium from resending one."""
