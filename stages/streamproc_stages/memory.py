"""Hands the memory of finished work back to the system."""

import ctypes


def release_free_memory() -> None:
    """glibc keeps what is freed for the thread that asked for it, even one that has ended."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
