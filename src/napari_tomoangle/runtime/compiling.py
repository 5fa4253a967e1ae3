"""How CPU kernels are compiled: once, to a disk cache, and free of the GIL so that threads can share the work."""

import logging
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core import event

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


class _Notice(event.Listener):
    """Says, once, why the first job is slow. Kernels that come from the cache raise no event."""

    given = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.given and compiling.data["dispatcher"].py_func.__module__.startswith("napari_tomoangle"):
            self.given = True
            logging.getLogger(__name__).warning("Compiling for this computer's CPU; later runs start faster.")

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
