"""How CPU kernels are compiled: once, to a disk cache, and free of the GIL so that threads can share the work."""

from collections.abc import Callable
from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "nnan", "afn"},
    "error_model": "numpy",
}


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a kernel's helper that is called too often to be handed arrays."""
    return njit(forceinline=True, **_OPTIONS)(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder can be written to, so each process compiles for itself
        return njit(**_OPTIONS)(function)
