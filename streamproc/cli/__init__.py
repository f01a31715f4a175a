"""The `streamproc` command."""
