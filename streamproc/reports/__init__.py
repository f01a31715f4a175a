"""Exposure reports, made from a journal alone."""
