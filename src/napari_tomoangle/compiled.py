"""How CPU kernels are compiled: once, to a disk cache, and free of the GIL so that threads can share the work."""

from numba import njit

kernel = njit(nogil=True, cache=True, fastmath={"reassoc", "contract", "arcp", "nsz", "nnan", "afn"}, error_model="numpy")
