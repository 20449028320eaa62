"""Giving freed memory back to the system."""

import ctypes

_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_free_memory() -> None:
    """glibc would keep the megabytes that a thread or a large job has freed."""
    if _TRIM:
        _TRIM(0)
