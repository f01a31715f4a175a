"""Where the journal's events go."""
