"""How CPU kernels are compiled: once, to a disk cache, and free of the GIL so that threads can share the work."""

from collections.abc import Callable
from typing import Any

from numba import njit

kernel: Callable[[Callable[..., Any]], Callable[..., Any]] = njit(
    nogil=True, cache=True, fastmath={"reassoc", "contract", "arcp", "nsz", "nnan", "afn"}, error_model="numpy"
)
