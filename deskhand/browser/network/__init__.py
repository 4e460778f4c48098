"""The gate that holds every write, and the proxy that keeps Chromium from resending one.

`interception.py` gets each request that Chromium pauses and asks `gate.py` about it. The bytes of a released
write then pass through `proxy.py`, where `resend_guard.py` stops a second copy.
"""
