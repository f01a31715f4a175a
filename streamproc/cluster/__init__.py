"""Runners and workers as actors on Ray, which places and restarts them."""
