"""Scores a run against a user's own labels."""
