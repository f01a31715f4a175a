"""The vocabulary that the engine and the stages share."""
