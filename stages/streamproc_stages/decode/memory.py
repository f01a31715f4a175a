"""Hands the memory of finished videos back to the system."""

import ctypes


def release_free_memory() -> None:
    """glibc keeps freed frames for the thread that decoded them, and each video has new threads."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
