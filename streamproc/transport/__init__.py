"""Messages between a runner and its workers."""
