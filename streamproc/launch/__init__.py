"""From what a user typed to something that can run."""
