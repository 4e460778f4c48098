"""Shows a browser to people as it works, and lets one of them use its mouse and keys."""
